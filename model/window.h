/*
 * Everything that was measured in one interval: the one type where collectors and outputs meet.
 *
 * The agent fills a window and then shares it as const; after that nothing changes it. An output
 * that needs it later takes a reference. The count belongs to one thread.
 */
#pragma once

#include <stdint.h>

#include "model/finding.h"
#include "model/job.h"
#include "model/metric.h"
#include "model/profile.h"
#include "model/value.h"

struct reading {
    struct value value;
    char *text; /* for a METRIC_TEXT that is present, else NULL */
    /*
     * What a gauge weighs in a mean over windows: the divisor of its formula, so that the mean of
     * a ratio is the ratio of the sums. 0 stands for the window's seconds.
     */
    double weight;
};

/*
 * What one run used. Its window spans the part of the node's window in which the run was there and
 * watched. Its catalogue holds the counters' metrics and always `cpu_seconds`, and is the same for
 * all usages of a node's window. It has no profile and no usages.
 */
struct usage {
    struct job job;
    struct window *window; /* owned */
};

struct window {
    int64_t start;  /* epoch seconds */
    double seconds; /* its length on the monotonic clock */
    struct catalogue *catalogue;
    struct profile *profile; /* owned; NULL if there is none */
    /* Owned; NULL unless the config has outputs name other frames than the profile's leaves. */
    struct profile *published;
    /* Owned; the chosen jobs' wall-clock samples, with raw states (model/waits.h). Often NULL. */
    struct profile *wall;
    /*
     * For how long those were being taken; in a usage's window, of that run. It counts without a
     * sample too, because a thread's time is charged at its next look, perhaps windows later.
     */
    double wall_seconds;
    /*
     * Every job that was running at some time in the window, idle or not, the largest by CPU time
     * first; then RUN_SYSTEM and RUN_UNATTRIBUTED. None at all if jobs are not counted.
     */
    struct usage *usages;
    size_t usage_count;
    /* Those that are open at its end, the worst first; then those that closed in it. Owned. */
    struct finding *findings;
    size_t finding_count;
    unsigned references;
    struct reading readings[]; /* one per metric of the catalogue, in its order */
};

/* Every reading starts as VALUE_UNAVAILABLE. NULL if memory runs out. */
struct window *window_create(struct catalogue *catalogue);

/* The readings and usages, without profiles or findings. NULL if memory runs out. */
struct window *window_copy_counts(const struct window *window);

const struct window *window_retain(const struct window *window);
void window_release(const struct window *window);

static inline void window_release_at_exit(const void *variable)
{
    window_release(*(const struct window *const *)variable);
}

/* What the outputs rank by function, for their hot frames. It may be NULL. */
static inline const struct profile *window_published(const struct window *window)
{
    return window->published ? window->published : window->profile;
}

/* By name. Setting a metric that the catalogue lacks does nothing; getting one is unsupported. */
void window_set(struct window *window, const char *name, struct value value);
void window_set_text(struct window *window, const char *name, const char *text, struct value trust);
struct value window_get(const struct window *window, const char *name);

/* Makes each reading that it has so far, and its usages', an estimate of at most this coverage. */
void window_doubt(struct window *window, double coverage);

/* Adds a usage whose readings are all VALUE_UNAVAILABLE. NULL if memory runs out. */
struct usage *window_add_usage(struct window *window, const struct job *job,
                               struct catalogue *catalogue);
void window_drop_usages(struct window *window);

/* Adds a copy. 0 or -ENOMEM. */
int window_add_finding(struct window *window, const struct finding *finding);

/*
 * How long after a window's end this host should send it, so that a cluster does not send all at
 * once: the same for one name, and spread evenly over a sixth of the interval, 10 s at most.
 */
int64_t window_send_offset_ns(const char *hostname, int64_t interval_ns);

/* The spread for the nodes of a cluster that has a collector. */
#define WINDOW_WIDE_SPREAD_NS (55 * NS_PER_SEC)

/* The same over `spread_ns`. Beyond a sixth of the interval, it leaves the last 5 s for sending. */
int64_t window_spread_offset_ns(const char *hostname, int64_t interval_ns, int64_t spread_ns);
