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

/* What the members of an open group stand for. */
struct group_notice {
    int cpu;
    int leader_fd;
    int size;
    int events[GROUP_MAX_MEMBERS]; /* the owner's numbers, or -1 for one that another group has too
                                    */
    double scales[GROUP_MAX_MEMBERS];
};

/* One who adds software events to groups that others own, and removes them before those close. */
struct group_watcher {
    void (*on_open)(const struct group_notice *group, void *context);
    void (*on_close)(int cpu, int leader_fd, void *context);
    void *context;
};

/*
 * Opens all of the events or none, switched off. They are never pinned. Events that join them later
 * must be made by perf_attr_timed().
 */
int counter_group_open(struct counter_group *group, const struct perf_code *codes, int size,
                       int cpu);
void counter_group_close(struct counter_group *group);

/* While it is off, a group holds no counter and its times stand still. */
void counter_group_switch(const struct counter_group *group, bool is_on);

/* The change since the last read. */
int counter_group_read(struct counter_group *group, struct group_counts *delta);

/* Whether the kernel would take these events as one group on an empty PMU: 0, or why not. */
int counter_group_try(const struct perf_code *codes, int size, int cpu);
