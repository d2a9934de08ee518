/* Adding up what single CPUs counted: each share is scaled by its own times first. */
#pragma once

#include "model/value.h"

/* What one counter did in a window. */
struct share {
    double count;
    double running_ns;    /* on the PMU */
    double span_ns;       /* that the count stands for, and is scaled up to */
    double unseen_ns;     /* more time in which things may have happened, and nothing is known */
    enum value_state gap; /* why it did not run, if it did not */
};

/* Starts as {0}. */
struct total {
    double count;
    double running_ns;
    double expected_ns;
    enum value_state state; /* the worst among the shares that ran */
    enum value_state gap;   /* the worst among those that did not, or 0 */
};

void total_add(struct total *total, struct share share);

/* Missing if no share ran, and estimated if only some did: they are not scaled up to the rest. */
struct value total_value(const struct total *total);
