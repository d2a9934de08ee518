/* The inside of a watch, for its own files alone. */
#pragma once

#include "alerts/watch/survey.h"

enum {
    WATCH_MAX_CHECKS = 96
};

/* One rule, applied to the node or to one workload. A plain value. */
struct check {
    uint64_t rule;       /* its key */
    uint64_t workload;   /* its key, or 0 for the node */
    struct track series; /* of which a threshold uses only `points` and `finding` */
    struct threshold threshold;
    bool is_told; /* the threshold's finding has opened, and may have been accepted */
    int64_t fed_at;
    /* For the node: means of the windows at the usual level. */
    double usual_total;
    double usual_of_system;
    unsigned usual_count;
};

struct watch {
    struct policy policy;
    struct workload_register workloads;
    struct check *checks[WATCH_MAX_CHECKS]; /* NULL where free */
    struct docket docket;
    uint64_t sampled_event; /* stands for its name; 0 until there has been a profile */
    int64_t now;            /* the end of the last window */
    uint64_t dropped;       /* findings and checks */
};

/* Moves what it remembers along with a clock that was set back. Findings keep their times. */
void watch_set_back(struct watch *watch, int64_t seconds);

/* Tells each workload whether a rule has a finding on it. */
void checks_mark_workloads(struct watch *watch);

/* Applies every rule to the window. */
void checks_run(struct watch *watch, const struct survey *survey);

enum detector_state check_state(const struct check *check, const struct rule *rule);

/* Learns each workload's part of a metric of the node, in a window at the usual level. */
void culprit_learn(struct watch *watch, size_t rule_number, struct check *check,
                   const struct survey *survey);

/* Names the job that made most of a change of the node's, if one did. */
void culprit_name(const struct watch *watch, size_t rule_number, const struct check *check,
                  const struct survey *survey, struct finding *finding);

/* Names the function in which the finding's job spends most of what the rule measures, if any. */
void culprit_locate(const struct rule *rule, const struct window *window, bool is_mostly_new,
                    struct finding *finding);
