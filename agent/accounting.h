/* Where the counters, the jobs and the profiler meet: each window's usages. */
#pragma once

#include "counters/counters.h"

struct agent;

/*
 * Takes over `previous`, the jobs that an earlier agent left running. A node that cannot count for
 * jobs is no failure here: it is logged, and shows in the status.
 */
void accounting_start(struct agent *agent, struct job *previous, size_t previous_count);

/* To be called just before the counters are read, or closed. */
void accounting_settle(struct agent *agent);

/* Splits the node's counts into the window's usages. The window ends at `end_ns`. */
void accounting_fill(struct agent *agent, const struct counts *counts, int64_t end_ns,
                     struct window *window);

/* The `jobs` object of `perfgauge status --json`. */
json_t *accounting_status(const struct agent *agent);
