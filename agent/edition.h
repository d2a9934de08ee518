/*
 * One reading of the config, with all that can be looked up ahead of using it. Any thread may load
 * one, though only one at a time; it then belongs to the loop's thread.
 */
#pragma once

#include "agent/access.h"
#include "agent/capabilities.h"
#include "agent/setup.h"
#include "model/json.h"

struct edition {
    struct config *config;
    struct setup *setup;
    struct capability_needs needs;
    struct access_list trusted;
    struct access_list pausers;
    int64_t read_ns; /* monotonic */
    unsigned references;
};

/* `path` is as for config_load(). */
int edition_load(const char *path, struct edition **out, struct error *err);
struct edition *edition_retain(struct edition *edition);
void edition_release(struct edition *edition);
DEFINE_CLEANUP(edition_release, struct edition *)

/* Fails, with the key's place, if `next` asks for what only a restart can give. */
int edition_check_successor(const struct edition *edition, const struct edition *next,
                            struct error *err);

enum change {
    CHANGE_INTERVAL = 1 << 0,
    CHANGE_METRICS = 1 << 1,
    CHANGE_COUNTERS = 1 << 2,
    CHANGE_PROFILE = 1 << 3,
    CHANGE_JOBS = 1 << 4,
    CHANGE_HISTORY = 1 << 5,
    CHANGE_ALERTS = 1 << 6,
    CHANGE_SPOOL = 1 << 7,
    CHANGE_STATSD = 1 << 8,
    CHANGE_PROMETHEUS = 1 << 9,
    CHANGE_ACCESS = 1 << 10,
    CHANGE_WALL = 1 << 11,
    CHANGE_BUDGET = 1 << 12,
    /* No window can be half of the one and half of the other. */
    CHANGES_OF_WINDOW =
        CHANGE_INTERVAL | CHANGE_METRICS | CHANGE_COUNTERS | CHANGE_PROFILE | CHANGE_WALL,
};

/* The parts that would behave otherwise under `next`, as bits. */
unsigned edition_compare(const struct edition *edition, const struct edition *next);

/* Their names, as an array. */
json_t *changes_to_json(unsigned changes);

/* Appends such an array in words. */
void changes_describe(const json_t *changed, struct buffer *out);
