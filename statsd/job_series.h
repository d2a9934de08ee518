/*
 * The series that carry a job's id as a tag: `job.cores`, and `job.NAME` for each count that the
 * slots have. Most servers keep a series for ever, so only so many jobs are ever named, unless the
 * config says that the server forgets. All others are summed under the job "other".
 *
 * Queued lines point into it: it must outlive them.
 */
#pragma once

#include "base/intern.h"
#include "model/window.h"
#include "statsd/remainders.h"
#include "statsd/transient.h"

enum {
    JOB_SERIES_MAX_TOP = 64,
    JOB_NAMES_UNLIMITED = -1,
};

struct job_limits {
    int top;       /* jobs that are named in one window */
    int max_names; /* jobs that are ever named, or JOB_NAMES_UNLIMITED */
};

struct job_series {
    struct job_limits limits;
    struct transients gauges; /* of the jobs that were named lately; the owner sweeps them */
    struct intern names;      /* a hash for each job that was ever named, if they are limited */
    uint64_t without_name;    /* times that a limit on names sent a job to "other" */
};

/* `rest_windows` is as for struct transients. */
void job_series_init(struct job_series *jobs, struct job_limits limits, unsigned rest_windows);
void job_series_deinit(struct job_series *jobs);

/* Does nothing in a dialect without tags. */
void job_series_format(struct job_series *jobs, const struct syntax *syntax,
                       struct remainders *remainders, const struct window *window,
                       struct queue *out);
