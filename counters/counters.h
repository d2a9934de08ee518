/*
 * The counters of the whole node, from a plan to each window's values. Whatever goes wrong with one
 * event or one CPU shows in the states and coverage of the values; it is never an error here. One
 * thread at a time.
 */
#pragma once

#include "counters/plan.h"
#include "model/json.h"
#include "model/window.h"

struct counters_options {
    const struct event *sampled; /* the profile's event, which may need a counter too; or NULL */
    int64_t interval_ns;         /* for counters_share() */
    bool is_quiet;               /* the caller will report on the events itself */
};

struct counters;

/* Starts counting, and logs what cannot be counted. `plan` must outlive the counters. */
int counters_create(const struct plan *plan, const struct counters_options *options,
                    struct counters **out, struct error *err);
void counters_destroy(struct counters *counters);
DEFINE_CLEANUP(counters_destroy, struct counters *)

/* To be called about once a second. It follows hotplug, and as a rule reads no counter. */
void counters_tick(struct counters *counters);

/*
 * Takes one step of sharing the PMU with others. Returns the time until it wants to be called
 * again, or -1 for never. If it is never called, we never back off.
 */
int64_t counters_share(struct counters *counters);
bool counters_are_backed_off(const struct counters *counters);

/* Closes every core and uncore event, or opens them again. Software events go on. */
void counters_pause(struct counters *counters, bool is_paused);

/* Sets the plan's metrics in `window`, whose length must be set, and starts the next window. */
void counters_close_window(struct counters *counters, struct window *window);

/* The lowest coverage in the last window among the events that this node can count. */
double counters_coverage(const struct counters *counters);

/* Why the plan's metric had no value in the last window, with the remedy. */
void counters_explain(const struct counters *counters, size_t metric, struct error *out);

/* The `counters` object of `perfgauge status --json`. */
json_t *counters_status(const struct counters *counters);
