/* Counting events that the kernel runs together on one CPU, and reading how far they moved. */
#pragma once

#include <stddef.h>

#include "host/perf.h"

enum {
    GROUP_MAX_MEMBERS = 12
};

/* The kernel's running totals, or the difference of two. */
struct group_counts {
    uint64_t enabled_ns;
    uint64_t running_ns;
    uint64_t counts[GROUP_MAX_MEMBERS];
};

/* Starts as {0}, which is closed. */
struct counter_group {
    int size;
    int fds[GROUP_MAX_MEMBERS];
    struct group_counts last;
};

/* Opens all of the events or none, switched off. They are never pinned. */
int counter_group_open(struct counter_group *group, const struct perf_code *codes, int size,
                       int cpu);
void counter_group_close(struct counter_group *group);

/* While it is off, a group holds no counter and its times stand still. */
void counter_group_switch(const struct counter_group *group, bool is_on);

/* The change since the last read. */
int counter_group_read(struct counter_group *group, struct group_counts *delta);

/* Whether the kernel would take these events as one group on an empty PMU: 0, or why not. */
int counter_group_try(const struct perf_code *codes, int size, int cpu);
