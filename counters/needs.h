/*
 * What the formulas need measured. Each event is a need of its own. The core events of a ratio are
 * one more need, which must be met at the same instants: cycles from one half of a minute over
 * instructions from the other is not IPC.
 */
#pragma once

#include "counters/plan.h"
#include "host/counter_group.h"

/* Events by their index in the plan, without repeats. */
struct bundle {
    int size;
    int events[GROUP_MAX_MEMBERS];
};

/* The position of the event, or -1. */
int bundle_find(const struct bundle *bundle, int event);
bool bundle_contains(const struct bundle *bundle, const struct bundle *part);
bool bundle_overlaps(const struct bundle *left, const struct bundle *right);

/* False, and `bundle` is spoilt, if the union is too large. */
bool bundle_merge(struct bundle *bundle, const struct bundle *more);

struct need {
    struct bundle bundle;
    size_t first_slot; /* its events' totals are in consecutive slots */
};

struct needs {
    struct need
        *list; /* first the plan's events, in order and with slot = index, then the ratios */
    size_t count;
    size_t slot_count;
    int *ratio_of; /* by the plan's metric: its need, or -1 */
};

typedef bool bundle_fits_fn(const struct bundle *bundle, void *context);

/* A ratio that does not fit the PMU gets no need. */
int needs_init(struct needs *needs, const struct plan *plan, bundle_fits_fn *fits, void *context);
void needs_deinit(struct needs *needs);

bool event_is_on_core(const struct event *event);
