/* A run's CPU use in cores. */
#pragma once

#include "model/window.h"

/* A job that uses less than this is idle. */
#define USAGE_IDLE_CORES 0.01

/* Over the node's whole window, however short the run, so that the runs add up to the node. */
static inline struct value usage_cores(const struct usage *usage, const struct window *node)
{
    struct value seconds = window_get(usage->window, "cpu_seconds");
    return value_derive(seconds.number / node->seconds, seconds, seconds);
}
