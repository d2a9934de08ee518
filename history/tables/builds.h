/*
 * The files that one run's processes were started from (model/build.h), as they are stored. All
 * that tells a build from others is written as one name, so any number of runs share one entry, and
 * it goes with the last of them. Starts as {0}. Failures are left in the db.
 */
#pragma once

#include "history/tables/names.h"
#include "model/build.h"

enum {
    BUILDS_KEPT = 8,
};

struct builds {
    struct build_use {
        uint64_t name;
        uint64_t samples;
    } all[BUILDS_KEPT]; /* the most sampled first */
    size_t count;
    uint64_t other_samples; /* of those that found no room */
};

void builds_add(struct builds *builds, const struct build *build, struct names *names);

/* The first of `recent` always gets a place, or a build that starts late would never get one. */
void builds_merge(struct builds *builds, const struct builds *recent);

/* Keeps the first ones whose texts fit in `bytes` together. */
void builds_trim(struct builds *builds, struct names *names, size_t bytes);

/* Its texts point into `text`, and it has no run. */
struct build builds_get(const struct builds *builds, size_t number, struct names *names,
                        struct buffer *text);

void builds_count_uses(const struct builds *builds, struct names *names, int change);

void builds_encode(const struct builds *builds, struct buffer *out);

/* A bad encoding fails the cursor. */
void builds_decode(struct cursor *cursor, struct builds *out);
