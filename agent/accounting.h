/* Where the counters, the jobs and the profiler meet: each window's usages. */
#pragma once

#include "agent/setup.h"
#include "counters/counters.h"

struct agent;

/*
 * Takes over `previous`, the jobs that an earlier agent left running. A node that cannot count for
 * jobs is no failure here: it is logged, and shows in the status.
 */
void accounting_start(struct agent *agent, struct job *previous, size_t previous_count);

void accounting_stop(struct agent *agent);

/* Prepares the jobs for the counters of `next`, as a window opens. False if there are none to. */
bool accounting_replan(struct agent *agent, const struct setup *next);

/* Follows the config that has just taken the place of `old`. */
void accounting_follow(struct agent *agent, const struct config *old, unsigned changes);

/* To be called just before the counters are read, or closed. */
void accounting_settle(struct agent *agent);

/* Splits the node's counts into the window's usages. The window ends at `end_ns`. */
void accounting_fill(struct agent *agent, const struct counts *counts, int64_t end_ns,
                     struct window *window);

/* The `jobs` object of `perfgauge status --json`. */
json_t *accounting_status(const struct agent *agent);
