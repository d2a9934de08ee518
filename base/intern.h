/*
 * A capped set of byte strings, each numbered from 0 in order of arrival. Callers keep what goes
 * with a key in an array under that number. Nothing is removed singly. One thread at a time.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"

struct intern {
    struct buffer keys;  /* end to end */
    struct buffer ends;  /* uint32_t: where each key ends; empty while all have one size */
    uint32_t *slots;     /* open addressing: 0, or a key's number plus 1 under some of its hash */
    uint32_t slot_count; /* 0 or a power of two */
    uint32_t even_bytes; /* that size */
    uint32_t count;
    uint32_t max_count;
    uint32_t max_key_bytes;
};

/* Allocates nothing until the first key. `max_key_bytes` caps all keys together. */
void intern_init(struct intern *set, uint32_t max_count, uint32_t max_key_bytes);

/* Frees the keys and leaves an empty set with the same caps. */
void intern_deinit(struct intern *set);
DEFINE_VALUE_CLEANUP(intern_deinit, struct intern)

/* The key's number, or -ENOENT. */
int intern_find(const struct intern *set, const void *key, size_t size);

/* The key's number, adding it if it is new; -ENOSPC at a cap; -ENOMEM. */
int intern_add(struct intern *set, const void *key, size_t size);

static inline size_t intern_offset(const struct intern *set, uint32_t number)
{
    if (set->ends.size == 0)
        return (size_t)number * set->even_bytes;
    return number ? ((const uint32_t *)set->ends.data)[number - 1] : 0;
}

/* Valid until the next add. Keys of one size are aligned as an array of them would be. */
static inline const void *intern_key(const struct intern *set, uint32_t number)
{
    return set->keys.data + intern_offset(set, number);
}
