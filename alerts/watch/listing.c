/* What is watched, in numbers and as a list. */
#include "alerts/watch/state.h"

struct row {
    const struct workload *workload; /* NULL for the node */
    const struct rule *rule;         /* NULL for what is watched by default */
    const char *metric;
    const char *function;
    const struct track *series; /* NULL if it has never had a value */
    enum detector_state state;
    bool is_idle;
};

typedef void row_fn(const struct row *row, void *context);

static bool is_stale(const struct watch *watch, int64_t fed_at)
{
    return (double)(watch->now - fed_at) > 2.5 * watch->policy.interval_seconds;
}

static void series_visit(const struct watch *watch, const struct workload *workload, row_fn *visit,
                         void *context)
{
    if (!watch->policy.watches_workloads ||
        policy_ignores(&watch->policy, workload->identity.name, &workload->job))
        return;
    for (int i = 0; i < WORKLOAD_SERIES; i++) {
        bool is_function = i >= EFFICIENCIES;
        struct row row = {
            .workload = workload,
            .metric = is_function ? "function_share" : efficiency_metric((enum efficiency)i),
            .function = is_function ? workload->functions[i - EFFICIENCIES].label : NULL,
            .series = &workload->series[i],
            .state = detector_state(&workload->series[i].detector),
            .is_idle = is_stale(watch, workload->busy_at),
        };
        if (row.series->points > 0 || (is_function && workload->functions[i - EFFICIENCIES].key))
            visit(&row, context);
    }
}

static void rule_visit(const struct watch *watch, const struct rule *rule, row_fn *visit,
                       void *context)
{
    bool has_check = false;
    for (int i = 0; i < WATCH_MAX_CHECKS; i++) {
        const struct check *check = watch->checks[i];
        if (!check || check->rule != rule->key)
            continue;
        int place = register_find(&watch->workloads, check->workload);
        if (check->workload && place < 0)
            continue;
        has_check = true;
        visit(&(struct row){check->workload ? watch->workloads.places[place] : NULL, rule,
                            rule->metric, NULL, &check->series, check_state(check, rule),
                            is_stale(watch, check->fed_at)},
              context);
    }
    if (!has_check)
        visit(&(struct row){.rule = rule, .metric = rule->metric, .is_idle = true}, context);
}

static void rows_visit(const struct watch *watch, row_fn *visit, void *context)
{
    for (size_t i = 0; i < watch->policy.rule_count; i++)
        rule_visit(watch, &watch->policy.rules[i], visit, context);
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (watch->workloads.places[i])
            series_visit(watch, watch->workloads.places[i], visit, context);
}

static const char *state_name(const struct row *row)
{
    if (row->series && row->series->finding)
        return "open";
    if (row->is_idle)
        return row->series && row->workload ? "idle" : "missing";
    if (row->state == DETECTOR_SHIFTED && row->rule && row->rule->is_threshold)
        return "accepted";
    if (row->state == DETECTOR_LEARNING)
        return "learning";
    return row->state == DETECTOR_STEADY ? "steady" : "suspecting";
}

struct listing {
    json_t *rows;
    uid_t uid;
    bool has_failed;
};

static void row_list(const struct row *row, void *context)
{
    struct listing *listing = context;
    if (row->workload && listing->uid != JOB_NO_UID && row->workload->job.uid != listing->uid)
        return;
    bool is_limit = row->rule && row->rule->is_threshold;
    bool has_usual = row->series && row->state != DETECTOR_LEARNING && !is_limit;
    json_t *json = json_pack(
        "{so so ss so ss so so sI}", "workload",
        json_text_or_null(row->workload ? row->workload->identity.name : ""), "rule",
        json_text_or_null(row->rule ? row->rule->name : ""), "metric", row->metric, "function",
        json_text_or_null(row->function ? row->function : ""), "state", state_name(row), "usual",
        has_usual ? json_from_number(detector_usual(&row->series->detector)) : json_null(), "limit",
        is_limit ? json_from_number(row->rule->threshold.limit) : json_null(), "windows",
        (json_int_t)(row->series ? row->series->points : 0));
    listing->has_failed |= json_array_append_new(listing->rows, json) < 0;
}

json_t *watch_list(const struct watch *watch, uid_t uid)
{
    CLEANUP(json_decref) json_t *rows = json_array();
    struct listing listing = {rows, uid, false};
    rows_visit(watch, row_list, &listing);
    return listing.has_failed ? NULL : TAKE(rows);
}

static void row_count(const struct row *row, void *context)
{
    struct watch_counts *counts = context;
    if (row->state == DETECTOR_LEARNING || (row->is_idle && !row->workload))
        counts->learning++;
    else
        counts->series++;
}

struct watch_counts watch_count(const struct watch *watch)
{
    struct watch_counts counts = {.dropped = watch->dropped + watch->workloads.dropped};
    for (int i = 0; i < REGISTER_SIZE; i++)
        counts.workloads += watch->workloads.places[i] != NULL;
    rows_visit(watch, row_count, &counts);
    return counts;
}
