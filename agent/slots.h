/*
 * The job metrics: a fixed number of slots that a window's usages fill, and the cores of all that
 * has no slot. Their names never hold a job's id. docs/metrics.md has the rules. One thread.
 */
#pragma once

#include "jobs/options.h"
#include "model/window.h"

enum {
    SLOTS_MAX = 32
};

/*
 * Who holds each slot. It starts as {.options = ...}, which it borrows. It is a plain value: to
 * fill a window that will not be published, fill it from a copy.
 */
struct slots {
    const struct jobs_options *options;
    uint64_t runs[SLOTS_MAX]; /* RUN_UNATTRIBUTED in a free one */
};

/* Adds nothing if jobs are off. `usage_catalogue` has what `slot_metrics` may name. */
int slots_add_metrics(struct catalogue *catalogue, const struct jobs_options *options,
                      const struct catalogue *usage_catalogue, struct error *err);

/* Borrows other options. Jobs keep those of their slots that are still there. */
void slots_follow(struct slots *slots, const struct jobs_options *options);

/* Call it after hot_fill(), whose `profile_samples` tells how far the profile can be trusted. */
void slots_fill(struct slots *slots, struct window *window);
