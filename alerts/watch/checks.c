/* The config's rules at work. */
#include <math.h>

#include "alerts/watch/review.h"
#include "alerts/watch/state.h"

/* A rule in one window. */
struct round {
    struct watch *watch;
    const struct survey *survey;
    size_t rule_number;
    const struct rule *rule;
};

static struct check *check_find(const struct watch *watch, uint64_t rule, uint64_t workload)
{
    for (int i = 0; i < WATCH_MAX_CHECKS; i++) {
        struct check *check = watch->checks[i];
        if (check && check->rule == rule && check->workload == workload)
            return check;
    }
    return NULL;
}

enum detector_state check_state(const struct check *check, const struct rule *rule)
{
    return rule->is_threshold ? threshold_state(&check->threshold)
                              : detector_state(&check->series.detector);
}

/* A free place; else the stalest check of a workload, if it is stale or the node needs it. */
static struct check **place_find(struct watch *watch, bool is_for_node)
{
    struct check **stalest = NULL;
    for (struct check **place = watch->checks; place < watch->checks + WATCH_MAX_CHECKS; place++) {
        if (!*place)
            return place;
        if ((*place)->workload && (!stalest || (*place)->fed_at < (*stalest)->fed_at))
            stalest = place;
    }
    bool is_stale =
        stalest && watch->now - (*stalest)->fed_at > policy_lapse_seconds(&watch->policy);
    return is_stale || is_for_node ? stalest : NULL;
}

static struct check *check_get(struct watch *watch, uint64_t rule, uint64_t workload)
{
    struct check *check = check_find(watch, rule, workload);
    if (check)
        return check;
    struct check **place = place_find(watch, workload == 0);
    watch->dropped += !place || *place;
    if (!place || (!*place && !(*place = malloc(sizeof **place))))
        return NULL;
    **place = (struct check){.rule = rule, .workload = workload};
    return *place;
}

static struct finding finding_draft(const struct round *round, const struct check *check)
{
    const struct rule *rule = round->rule;
    struct finding finding = {
        .kind = rule->is_threshold ? FINDING_THRESHOLD : FINDING_SHIFT,
        .severity = rule->severity,
        .detected_at = round->watch->now,
        .job = {.uid = JOB_NO_UID},
    };
    TEXT_COPY(finding.rule, rule->name);
    TEXT_COPY(finding.metric, rule->metric);
    TEXT_COPY(finding.title, rule->title);
    TEXT_COPY(finding.units, rule->units);
    int64_t span = policy_lapse_seconds(&round->watch->policy);
    if (!rule->is_threshold) {
        track_describe(&check->series, span, &finding);
        return finding;
    }
    finding.before = check->threshold.shift.before;
    finding.after = check->threshold.shift.after;
    finding.since = check->threshold.shift.time;
    if (check->series.usual_from && check->series.usual_from < finding.since) {
        finding.usual_from = MAX(check->series.usual_from, finding.since - span);
        finding.usual_to = finding.since;
    }
    return finding;
}

/* One that finds no room is tried again in the next window. */
static void finding_raise(const struct round *round, struct check *check,
                          const struct workload *workload)
{
    struct watch *watch = round->watch;
    struct finding finding = finding_draft(round, check);
    if (workload) {
        TEXT_COPY(finding.workload, workload->identity.name);
        workload_testify(workload, &watch->policy, &finding);
        if (round->rule->is_count && finding.after > finding.before)
            culprit_locate(round->rule, round->survey->window,
                           !round->rule->is_threshold && finding.after > 2 * finding.before,
                           &finding);
    } else {
        culprit_name(watch, round->rule_number, check, round->survey, &finding);
    }
    bool is_rationed = workload && !workload->identity.is_service;
    check->series.finding = docket_open(&watch->docket, &finding, is_rationed);
    check->series.is_lead = check->is_told = check->series.finding != 0;
}

static enum detector_event limit_feed(const struct round *round, struct check *check,
                                      struct point point)
{
    struct track *series = &check->series;
    struct docket *docket = &round->watch->docket;
    enum detector_event event = threshold_feed(&check->threshold, &round->rule->threshold, point);
    if (series->points++ == 0 || event == DETECTOR_RECOVERED)
        series->usual_from = point.time;
    struct finding *finding = docket_hold(docket, series->finding);
    if (finding)
        finding->after = check->threshold.shift.after;
    if (event == DETECTOR_RECOVERED) {
        docket_close(docket, series->finding, FINDING_RECOVERED);
        series->finding = 0;
        series->is_lead = check->is_told = false;
    }
    return event;
}

static void check_feed(const struct round *round, const struct workload *workload, double value)
{
    struct watch *watch = round->watch;
    const struct rule *rule = round->rule;
    struct check *check = check_get(watch, rule->key, workload ? workload->identity.key : 0);
    if (!check)
        return;
    struct point point = {round->survey->window->start, value, 0};
    /* A few events are no rate: their count is good to its square root. */
    if (rule->is_count && strcmp(rule->metric, "cpu_seconds") != 0)
        point.error = sqrt(fabs(value) / round->survey->window->seconds);
    if (watch->now - check->fed_at > policy_lapse_seconds(&watch->policy))
        check->threshold.streak = 0; /* the agent has been away */
    check->fed_at = watch->now;
    enum detector_event event =
        rule->is_threshold ? limit_feed(round, check, point)
                           : track_feed(&check->series, &rule->detector, point, &watch->docket);
    if (rule->is_threshold ? check->threshold.is_open && !check->is_told
                           : track_is_pending(&check->series)) {
        finding_raise(round, check, workload);
        watch->dropped += event == DETECTOR_OPENED && !check->series.finding;
    }
    if (!workload && check_state(check, rule) <= DETECTOR_STEADY)
        culprit_learn(watch, round->rule_number, check, round->survey);
}

/* Counts and rates add up over a workload's runs; a ratio is that of the sums. */
struct sum {
    double amount;
    double weight;
};

static void usage_add(const struct rule *rule, const struct window *used, double node_seconds,
                      struct sum *sum)
{
    double value;
    if (!rule_measure(rule, used, &value))
        return;
    double weight = used->readings[catalogue_find(used->catalogue, rule->metric)].weight;
    bool is_rate = rule->is_count || fabs(weight - used->seconds) < 1e-6 * used->seconds;
    if (is_rate || weight <= 0)
        weight = used->seconds;
    sum->amount += value * weight;
    sum->weight = is_rate ? fmin(sum->weight + weight, node_seconds) : sum->weight + weight;
}

static void workloads_check(const struct round *round)
{
    const struct window *window = round->survey->window;
    struct sum sums[REGISTER_SIZE] = {{0}};
    bool fits[REGISTER_SIZE];
    for (int i = 0; i < REGISTER_SIZE; i++) {
        const struct workload *workload = round->watch->workloads.places[i];
        fits[i] = round->survey->presences[i].job &&
                  pattern_fits(round->rule->job, workload->identity.name, &workload->job);
    }
    for (size_t i = 0; i < window->usage_count; i++) {
        int place = round->survey->places[i];
        if (place >= 0 && fits[place])
            usage_add(round->rule, window->usages[i].window, window->seconds, &sums[place]);
    }
    for (int i = 0; i < REGISTER_SIZE; i++) {
        /* An idle workload has no level and no ratio, but a limit on a count still holds. */
        bool counts = round->survey->presences[i].runs ||
                      (round->rule->is_threshold && round->rule->is_count);
        if (counts && sums[i].weight > 0 && isfinite(sums[i].amount / sums[i].weight))
            check_feed(round, round->watch->workloads.places[i], sums[i].amount / sums[i].weight);
    }
}

static bool is_needed(const struct watch *watch, const struct check *check)
{
    if (check->workload && register_find(&watch->workloads, check->workload) < 0)
        return false;
    for (size_t i = 0; i < watch->policy.rule_count; i++)
        if (watch->policy.rules[i].key == check->rule)
            return true;
    return false;
}

/* It comes after the feeding, so that the agent's own downtime lets nothing lapse. */
static void checks_hold(struct watch *watch)
{
    for (int i = 0; i < WATCH_MAX_CHECKS; i++) {
        struct check *check = watch->checks[i];
        if (check && !is_needed(watch, check)) {
            free(TAKE(watch->checks[i]));
        } else if (check && watch->now - check->fed_at > policy_lapse_seconds(&watch->policy)) {
            track_accept(&check->series, watch->now);
            check->threshold = (struct threshold){0};
            check->is_told = false;
        } else if (check) {
            track_hold(&check->series, &watch->docket, watch->now);
        }
    }
}

void checks_mark_workloads(struct watch *watch)
{
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (watch->workloads.places[i])
            watch->workloads.places[i]->has_rule_finding = false;
    for (int i = 0; i < WATCH_MAX_CHECKS; i++) {
        const struct check *check = watch->checks[i];
        int place =
            check && check->series.finding ? register_find(&watch->workloads, check->workload) : -1;
        if (place >= 0)
            watch->workloads.places[place]->has_rule_finding = true;
    }
}

void checks_run(struct watch *watch, const struct survey *survey)
{
    for (size_t i = 0; i < watch->policy.rule_count; i++) {
        struct round round = {watch, survey, i, &watch->policy.rules[i]};
        double value;
        if (round.rule->job[0])
            workloads_check(&round);
        else if (rule_measure(round.rule, survey->window, &value))
            check_feed(&round, NULL, value);
    }
    checks_hold(watch);
}
