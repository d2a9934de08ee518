/*
 * The rules that have been read, by file and offset, in a fixed amount of memory. When the rows run
 * out, those that have gone unused since the last such time make room. One thread at a time.
 */
#pragma once

#include "base/intern.h"
#include "profiler/unwind/rule.h"

enum {
    RULE_CACHE_ROWS = 32768,
    RULE_CACHE_HITS = 4096,
    RULE_CACHE_RULES = 4096, /* different ones; most rows share theirs with many others */
    RULE_CACHE_RULE_BYTES = 250 << 10,
};

struct cached_row {
    uint32_t file;
    uint32_t start;
    uint32_t end;
    uint16_t rule;
    bool is_used;
};

struct rule_cache {
    struct intern rules;
    size_t count;
    uint64_t dropped; /* rows */
    /* Copies of rows that are marked as used, by a hash of the piece of code that led to them. */
    struct cached_row hits[RULE_CACHE_HITS];
    struct cached_row rows[RULE_CACHE_ROWS]; /* in order of file and offset, and disjoint */
};

/* The cache must be zeros. */
void rule_cache_init(struct rule_cache *cache);

/* Empties it and frees what it holds. It can be used again. */
void rule_cache_clear(struct rule_cache *cache);

/* Valid until the next change; or NULL. */
const struct rule *rule_cache_find(struct rule_cache *cache, uint32_t file, uint32_t offset);

/* The rows' spans are offsets below 2^32. They take the place of what they overlap. */
void rule_cache_add(struct rule_cache *cache, uint32_t file, const struct rule_rows *rows);
