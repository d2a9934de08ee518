/*
 * How the needs are put into kernel groups on one PMU.
 *
 * A group runs whole or not at all, and the kernel checks it only against an empty PMU. So there
 * are three ways, and a CPU on which a group never runs steps down to the next.
 */
#pragma once

#include "counters/fit.h"

enum grouping_level {
    GROUPING_MERGED,   /* ratios that share an event share a group: the fewest counters */
    GROUPING_BY_RATIO, /* a group for each ratio */
    GROUPING_SINGLE,   /* ratios are had only while all their events run all the time */
    GROUPING_LEVELS,
};

struct grouping {
    struct bundle *groups;
    size_t count;
    int largest;
    size_t fitting_count; /* the first groups, which can all run at once */
};

/* A need that this PMU contributes to. */
struct duty {
    const struct need *need;
    enum value_state gap; /* why it cannot be met here, or VALUE_EXACT */
};

struct layout {
    struct fit fit;
    const struct group_watcher *watcher; /* told of the groups that sites open, or NULL */
    struct duty *duties;
    size_t duty_count;
    struct grouping groupings[GROUPING_LEVELS];
};

/* `is_shed` is by event. The layout points into `needs`. */
int layout_init(struct layout *layout, struct fit fit, const struct needs *needs,
                const bool *is_shed);
void layout_deinit(struct layout *layout);

/* What a group of the grouping counts. Its CPU and descriptor are left to the caller. */
struct group_notice layout_describe(const struct layout *layout, const struct grouping *grouping,
                                    size_t group);

/* The first group that holds all of `bundle`, or -1. */
int grouping_find(const struct grouping *grouping, const struct bundle *bundle);
