/* What the config's `alerts` section asks for, checked and copied. It never changes. */
#pragma once

#include "alerts/threshold.h"
#include "alerts/watch.h"

enum {
    POLICY_MAX_RULES = 32,
    POLICY_MAX_IGNORED = 256,
};

/* Where less of a value was really counted, the window is a gap. */
#define LEAST_COVERAGE 0.1

struct rule {
    uint64_t key; /* the same for as long as its saved state makes sense */
    char name[32];
    char job[128]; /* a pattern; empty for a rule on the node */
    char metric[METRIC_MAX_NAME + 1];
    char title[96];
    char units[48];
    bool is_count; /* and so compared per second */
    enum finding_severity severity;
    bool is_threshold;
    struct threshold_settings threshold;
    struct detector_settings detector;
};

struct policy {
    bool watches_workloads;
    double interval_seconds;
    double accept_seconds;
    double min_effect; /* the section's, or 0 if it has none */
    struct detector_settings detector;
    struct rule *rules;
    size_t rule_count;
    size_t node_rule_count;
    char **ignored;
    size_t ignored_count;
};

int policy_init(struct policy *policy, const struct watch_request *request, struct error *err);
void policy_deinit(struct policy *policy);

/* Whether a shell pattern fits the workload's name, or the id, alias or name of its job. */
bool pattern_fits(const char *pattern, const char *workload, const struct job *job);
bool policy_ignores(const struct policy *policy, const char *workload, const struct job *job);

/* Whether the default series or any rule has a use for the workload. */
bool policy_wants(const struct policy *policy, const char *workload, const struct job *job);

/* How long something must have been missing to count as gone. */
int64_t policy_lapse_seconds(const struct policy *policy);

/* The rule's metric, as a rate if it is a count. False for a gap. */
bool rule_measure(const struct rule *rule, const struct window *window, double *out);
