/* From the roster's accounts to each run's part of what the node counted. */
#pragma once

#include "jobs/roster.h"

struct run_counts {
    const struct job *job;
    int64_t from_ns; /* monotonic: the time that the counts are for */
    int64_t to_ns;
    struct value cpu_seconds;
    const struct value *events;
};

typedef int run_counts_fn(const struct run_counts *counts, void *context);

struct node_counts {
    int64_t from_ns;
    int64_t to_ns;
    struct value cpu_seconds;
    const struct value *events;
};

/* The time for which jobs have been on CPUs. */
double report_job_seconds(struct roster *roster);

/*
 * Delivers the jobs that are due, the largest first, then the system and what is unattributed.
 * Those two take what the jobs leave of the node's counts. In `lost_ns` of the CPUs' time it is not
 * known who ran, and the CPUs were watched for `watched_share` of theirs.
 */
int report_runs(struct roster *roster, const struct node_counts *node, int64_t lost_ns,
                double watched_share, run_counts_fn *deliver, void *context);
