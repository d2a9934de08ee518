/*
 * What is known of one workload: its series, its latest points and what happened to it when. A
 * plain value. Windows are pooled into points, so that each has enough samples to mean something.
 */
#pragma once

#include "alerts/watch/efficiency.h"
#include "alerts/watch/identity.h"
#include "alerts/watch/mix.h"
#include "alerts/watch/track.h"
#include "model/label.h"

enum {
    WORKLOAD_RECENT_POINTS = 24,
    WORKLOAD_SERIES = EFFICIENCIES + MIX_FUNCTIONS, /* the efficiencies come first */
};

struct hot_function {
    uint64_t key;
    struct frame frame; /* points into the window's profile */
    struct tally tally;
};

/* What a workload's runs did in one window. It points into that window. */
struct presence {
    const struct job *job; /* the largest run's; NULL if it has none */
    bool has_program;
    struct build program;
    /* The rest is of the runs that were busy and typical. */
    uint64_t runs; /* stands for the set of them; 0 if there are none */
    double seconds;
    double cpu_seconds;
    double instructions;
    struct ratio ratios[EFFICIENCIES];
    struct tally tally;
    struct tally unnamed;
    struct tally unmapped;                  /* not in `tally`: not even their binary is known */
    uint64_t phase;                         /* stands for the label that most samples have, or 0 */
    struct tally followed[MIX_FUNCTIONS];   /* by the workload's `functions` */
    struct frame frames[MIX_FUNCTIONS];     /* of those that have a tally */
    struct hot_function new[MIX_FUNCTIONS]; /* the hottest of the others, in order */
};

struct pool {
    int64_t from; /* 0 while it is empty */
    double seconds;
    double cpu_seconds;
    double instructions;
    struct ratio ratios[EFFICIENCIES];
    double samples;
    double weight;
    double weights[MIX_FUNCTIONS];
};

struct dated_mix {
    int64_t time;
    struct mix mix;
};

/* Something that stays the same for long, by its hash. */
struct trait {
    uint64_t value; /* 0 until it is known */
    int64_t changed_at;
};

struct workload {
    struct identity identity;
    struct job job;  /* the latest largest run */
    int64_t seen_at; /* the end of the last window in which it had a run */
    int64_t busy_at; /* and of the last that taught it something */
    uint64_t points;

    struct track series[WORKLOAD_SERIES];
    bool is_per_cpu_second[EFFICIENCIES];
    struct {
        uint64_t key; /* 0 if the place is free */
        char label[LABEL_SIZE];
    } functions[MIX_FUNCTIONS];
    struct reserve {
        uint64_t key;
        float share;
    } reserves[MIX_FUNCTIONS]; /* the hottest of the others, in case one has to be followed */

    struct pool pool;
    struct dated_mix recent[WORKLOAD_RECENT_POINTS]; /* the latest first */
    size_t recent_count;
    struct mix usual; /* of the points before those */
    unsigned uneasy;  /* points in a row in which some series was off */
    unsigned pending; /* points in a row in which some shift has waited for a verdict */
    unsigned resting; /* points to go until the effects of a recovery have played out */
    int64_t recovered_at;

    struct trait runs, phase, job_name, build;
    uint64_t program; /* the key of the build's executable; not saved */
    char build_text[BUILD_TEXT_SIZE];
    char build_before[BUILD_TEXT_SIZE];
    unsigned settled;      /* points since the runs or the phase changed */
    unsigned steady_runs;  /* that began while all was as usual */
    int64_t varied_at;     /* when a run last differed for no reason but, it seems, its input */
    bool has_rule_finding; /* from checks_mark_workloads() */
    bool was_restarted;    /* a run has come back under the same lasting id */
    struct {
        uint64_t run;
        char id[128];
        int64_t from, to;
    } former; /* the last run that ended at the usual level */

    /* For each rule on the node, its usual part of the metric. */
    float usual_parts[POLICY_MAX_RULES];
    uint8_t part_counts[POLICY_MAX_RULES];
};

/* Notes who runs now. `window` is the node's. */
void workload_meet(struct workload *workload, const struct presence *presence,
                   const struct window *window);

/* For workload_learn(). True if what follows should not be pooled with what came before. */
bool workload_note_traits(struct workload *workload, const struct presence *presence,
                          const struct window *window);

/* Pools the window. True if that made a point, which the series have been fed. */
bool workload_learn(struct workload *workload, struct presence *presence,
                    const struct window *window, const struct policy *policy,
                    struct docket *docket);

/* Holds its findings for this window, or lets them lapse. */
void workload_hold(struct workload *workload, bool is_gone, struct docket *docket, int64_t now);

bool workload_has_finding(const struct workload *workload);

/* For when the shares so far cannot be compared with those to come. */
void workload_forget_functions(struct workload *workload);

/* The means before and from a moment. */
void workload_split(const struct workload *workload, int64_t moment, struct mix *usual,
                    struct mix *recent);

/* Takes the points from that moment for the usual ones. */
void workload_rebase(struct workload *workload, int64_t moment);

static inline struct track *workload_function(struct workload *workload, int function)
{
    return &workload->series[EFFICIENCIES + function];
}

static inline int64_t window_end(const struct window *window)
{
    return window->start + (int64_t)(window->seconds + 0.5);
}
