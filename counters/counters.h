/*
 * The counters of the whole node, from a plan to each window's values. Whatever goes wrong with one
 * event or one CPU shows in the states and coverage of the values; it is never an error here. One
 * thread at a time.
 */
#pragma once

#include "counters/plan.h"
#include "host/counter_group.h"
#include "model/json.h"
#include "model/window.h"

struct counters_options {
    const struct event *sampled; /* the profile's event, which may need a counter too; or NULL */
    int64_t interval_ns;         /* for counters_share() */
    bool is_quiet;               /* the caller will report on the events itself */
    bool is_paused;              /* as after counters_pause() */
};

struct counters;

/* Starts counting, and logs what cannot be counted. `plan` must outlive the counters. */
int counters_create(const struct plan *plan, const struct counters_options *options,
                    struct counters **out, struct error *err);
void counters_destroy(struct counters *counters);
DEFINE_CLEANUP(counters_destroy, struct counters *)

/* To be called about once a second. It follows hotplug, and as a rule reads no counter. */
void counters_tick(struct counters *counters);

/* Whether the next tick may be some seconds in coming. A new CPU is then unseen for longer. */
bool counters_may_rest(const struct counters *counters);

/*
 * Takes one step of sharing the PMU with others. Returns the time until it wants to be called
 * again, or -1 for never. If it is never called, we never back off.
 */
int64_t counters_share(struct counters *counters);
bool counters_are_backed_off(const struct counters *counters);

/* Closes every core and uncore event, or opens them again. Software events go on. */
void counters_pause(struct counters *counters, bool is_paused);

/* Tells `watcher`, from now on, of every group that counts for the task that is running. */
void counters_watch(struct counters *counters, const struct group_watcher *watcher);

/* The CPUs that are being counted, and the descriptors that this takes. */
const struct cpu_set *counters_cpus(const struct counters *counters);
int64_t counters_descriptor_count(const struct counters *counters);

/*
 * Tasks are known to have been on the CPUs for this long in the open window. The kernel's own
 * figure comes from ticks, which can miss some of that, so it is raised to this one.
 */
void counters_note_busy(struct counters *counters, double seconds);

/* What the node, or one job, has counted. */
struct counts {
    struct value cpu_seconds;
    struct value events[PLAN_MAX_EVENTS];
};

/* Sets the plan's metrics in `window`, whose length must be set, and starts the next window. */
void counters_close_window(struct counters *counters, struct window *window);
const struct counts *counters_last_counts(const struct counters *counters);

/* Closes the window, and starts one of `successor` as near to that instant as can be. */
void counters_hand_over(struct counters *counters, struct counters *successor,
                        struct window *window);

/* Forgets what has been counted so far. */
void counters_restart_window(struct counters *counters);

/* Sets the plan's metrics as they stand, and leaves the window open. */
int counters_peek(struct counters *counters, struct window *window, struct counts *out);

/* Sets the plan's metrics in `window` from a job's counts. No job has a share of a socket's. */
void counters_derive(const struct plan *plan, const struct value *events, struct value cpu_seconds,
                     struct window *window);

/* The lowest coverage in the last window among the events that this node can count. */
double counters_coverage(const struct counters *counters);

/* Why the plan's metric had no value in the last window, with the remedy. */
void counters_explain(const struct counters *counters, size_t metric, struct error *out);

/* The `counters` object of `perfgauge status --json`. */
json_t *counters_status(const struct counters *counters);
