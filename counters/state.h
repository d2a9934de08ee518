/* The inside of `struct counters`, for the files that implement counters.h. */
#pragma once

#include "base/log.h"
#include "counters/counters.h"
#include "counters/sharing.h"
#include "host/busy.h"

struct counters {
    const struct plan *plan;
    struct needs needs;
    struct bank *banks; /* by the node's PMU; one with no duty has no sites */
    size_t bank_count;
    struct kept_file online;
    struct cpu_set usable;
    int64_t ticked_at_ns;
    int settling_ticks; /* left in which groups that never run are looked for */
    struct busy_meter busy;
    struct value busy_seconds; /* of the open window, so far */
    double least_busy_seconds;
    double stolen_before_sec; /* the meter's, when the window opened */
    struct sharing sharing;

    int open_status[PLAN_MAX_EVENTS]; /* of a trial at the start */
    bool is_shed[PLAN_MAX_EVENTS];
    int64_t descriptor_limit;
    int64_t descriptors_wanted;
    struct complaint split;
    struct complaint rival;

    struct total *totals;                  /* as for bank_add_shares() */
    double busy_seen_sec[PLAN_MAX_EVENTS]; /* the load that each event has had a chance to see */
    bool *family_has_moved;                /* by family */
    struct counts counts;                  /* of the last window */
    struct value *results;                 /* of the last window, by metric */
};

/* Turns `totals` into `counts` and `results`, and sets those in `window`. */
void counters_evaluate(struct counters *counters, struct value busy_seconds, struct window *window);

/* Fills `results` with what the trial at the start foretells, until there is a window. */
void counters_foretell(struct counters *counters);

/* Logs, once, what the trial at the start showed cannot be counted. */
void counters_log_losses(const struct counters *counters);
