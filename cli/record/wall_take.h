/* The part of a wall-clock recording that follows the subject's processes. One thread at a time. */
#pragma once

#include "cli/record/job_watch.h"
#include "cli/record/order.h"
#include "profiler/wall/wall.h"

/*
 * `wiring` has the callbacks, the frequency and the kind of CPU samples, and the order gives the
 * rest. `pid` is as for take_start(), and `job` is NULL unless that is 0.
 */
int wall_take_start(const struct order *order, struct wall_options wiring, pid_t pid,
                    const struct job_watch *job, struct wall **out, struct error *err);

/* For each record of the subject's that is about a process. */
void wall_take_follow(struct wall *wall, const struct record *record);

/* Processes join and leave a job without a record. */
void wall_take_follow_job(struct wall *wall, const struct job_watch *job);
