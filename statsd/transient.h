/*
 * Gauges that come and go, such as one function's share. A server repeats a gauge's last value for
 * ever, so each of these is set to 0 in the first window that leaves it out, and again later only
 * if that line was lost. A server also keeps every name, so a set keeps them too, to count them.
 * Only one with `rest_windows` gives the place of a gauge that is long gone to a new one.
 *
 * Queued lines point into the set: it must outlive them.
 */
#pragma once

#include "statsd/syntax.h"

struct transient {
    struct transient *next;
    uint64_t key;
    bool is_set;           /* in this window */
    bool owes_zero;        /* the server may hold another value */
    unsigned idle_windows; /* since its last line */
    char *head;            /* of its series, whose tail follows it */
};

/* Starts as {.max_count = N}. */
struct transients {
    struct transient *first;
    size_t count;
    size_t max_count;
    unsigned rest_windows; /* 0, or more than any line can stay queued for */
};

void transients_deinit(struct transients *set);

/* NULL if it is not there. */
struct transient *transients_find(const struct transients *set, uint64_t key);

/* Whether a server would take `series` for one that is in the set. */
bool transients_hold(const struct transients *set, const struct statsd_series *series,
                     bool folds_case);

/* NULL at the cap, or without memory. */
struct transient *transients_add(struct transients *set, uint64_t key,
                                 const struct statsd_series *series);

/* Keeps its place from being given away before it is set. */
static inline void transient_keep(struct transient *gauge)
{
    gauge->idle_windows = 0;
}

void transient_set(struct transient *gauge, double number, struct queue *out);

/* Ends a window: zeroes those that were not set in it. */
void transients_sweep(struct transients *set, struct queue *out);
