/*
 * The hottest Java stacks as `cpu.trace.*` gauges, spelt as statsd-jvm-profiler spells them, for
 * the dashboards and scripts that were written for it. docs/statsd.md has the format.
 */
#pragma once

#include "model/window.h"
#include "statsd/transient.h"

enum {
    TRACES_MAX_TOP = 100,
    TRACES_MAX_NAMES = 10000,
};

struct trace_limits {
    int top; /* stacks per window; 0 turns them off */
    int max_names;
};

/* Off while it is zeros. */
struct traces {
    size_t top;
    struct transients gauges;
    uint64_t without_name; /* times that a stack was left out, for the cap on names */
};

void traces_init(struct traces *traces, struct trace_limits limits);
void traces_deinit(struct traces *traces);

/* The caller sweeps `gauges` afterwards. */
void traces_format(struct traces *traces, const struct syntax *syntax, const struct window *window,
                   struct queue *out);
