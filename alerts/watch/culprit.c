/* Whose a change of the node's is: each workload's part of the metric, against its usual part. */
#include <math.h>

#include "alerts/watch/blame.h"
#include "alerts/watch/review.h"
#include "alerts/watch/state.h"

#define LEAST_CULPRIT_SHARE 0.4

enum {
    USUAL_WINDOWS = 30
};

struct division {
    const struct rule *rule;
    double total;
    double node_weight;
    /* A ratio's parts are taken from this level, so that a job at it has none however large. */
    double origin;
    double of_workloads[REGISTER_SIZE];
    double of_system;
};

static double weight_of(const struct rule *rule, const struct window *window)
{
    double weight = window->readings[catalogue_find(window->catalogue, rule->metric)].weight;
    return rule->is_count || weight <= 0 ? window->seconds : weight;
}

/* The parts of all runs add up to the node's value less the origin. */
static double part_of(const struct division *division, const struct usage *usage)
{
    double value;
    if (!rule_measure(division->rule, usage->window, &value))
        return 0;
    return (value - division->origin) * weight_of(division->rule, usage->window) /
           division->node_weight;
}

static struct division divide(const struct rule *rule, const struct check *check,
                              const struct survey *survey)
{
    const struct window *window = survey->window;
    struct division division = {.rule = rule, .node_weight = weight_of(rule, window)};
    rule_measure(rule, window, &division.total);
    if (fabs(division.node_weight - window->seconds) > 0.01 * window->seconds)
        division.origin = check->usual_count   ? check->usual_total
                          : rule->is_threshold ? rule->threshold.limit
                                               : division.total;
    for (size_t i = 0; i < window->usage_count; i++) {
        if (survey->places[i] >= 0)
            division.of_workloads[survey->places[i]] += part_of(&division, &window->usages[i]);
        else if (window->usages[i].job.run == RUN_SYSTEM)
            division.of_system = part_of(&division, &window->usages[i]);
    }
    return division;
}

void culprit_learn(struct watch *watch, size_t rule_number, struct check *check,
                   const struct survey *survey)
{
    struct division division = divide(&watch->policy.rules[rule_number], check, survey);
    check->usual_count += check->usual_count < USUAL_WINDOWS;
    check->usual_total += (division.total - check->usual_total) / check->usual_count;
    check->usual_of_system += (division.of_system - check->usual_of_system) / check->usual_count;
    for (int i = 0; i < REGISTER_SIZE; i++) {
        struct workload *workload = watch->workloads.places[i];
        if (!workload)
            continue;
        uint8_t *count = &workload->part_counts[rule_number];
        float *usual = &workload->usual_parts[rule_number];
        /* One that has just begun is known to have had no part in the earlier windows. */
        if (*count == 0 && workload->job.start >= (double)survey->window->start - 1)
            *count = (uint8_t)(check->usual_count - 1);
        *count = (uint8_t)(check->usual_count == 1 ? 1 : MIN(*count + 1, USUAL_WINDOWS));
        *usual += ((float)division.of_workloads[i] - *usual) / *count;
    }
}

struct suspect {
    const struct job *job;
    const struct workload *workload;
    double part;
    double share; /* of the change */
};

struct lineup {
    double change;
    struct suspect first;
    double second_share;
};

static void suspect_offer(struct lineup *lineup, struct suspect suspect, double usual_part)
{
    suspect.share = (suspect.part - usual_part) / lineup->change;
    lineup->second_share = fmax(lineup->second_share, fmin(suspect.share, lineup->first.share));
    if (suspect.share > lineup->first.share)
        lineup->first = suspect;
}

/* Of a workload's runs, the one with the largest part in the change's direction. */
static struct suspect run_pick(const struct division *division, const struct survey *survey,
                               int place, struct lineup *lineup)
{
    struct suspect suspect = lineup->first;
    double most = 0, sum = 0;
    for (size_t i = 0; i < survey->window->usage_count; i++) {
        if (survey->places[i] != place)
            continue;
        double part = part_of(division, &survey->window->usages[i]) / lineup->change;
        sum += fmax(part, 0);
        if (part > most) {
            most = part;
            suspect.job = &survey->window->usages[i].job;
        }
    }
    /* The job is charged with no more than its own part of its workload's. */
    if (sum > 0)
        suspect.share *= most / sum;
    return suspect;
}

void culprit_locate(const struct rule *rule, const struct window *window, bool is_mostly_new,
                    struct finding *finding)
{
    struct frame frame;
    bool is_faults = text_ends_with(rule->metric, "_faults");
    if ((is_faults && blame_run(window->profile, finding->job.run, true, &frame)) ||
        (is_mostly_new && blame_run(window->profile, finding->job.run, false, &frame)))
        finding_locate(finding, frame);
}

static void strangers_offer(struct lineup *lineup, const struct division *division,
                            const struct check *check, const struct survey *survey, int64_t from)
{
    for (size_t i = 0; i < survey->window->usage_count; i++) {
        const struct usage *usage = &survey->window->usages[i];
        struct suspect suspect = {.job = &usage->job, .part = part_of(division, usage)};
        /* Of a job that was there before, and is in no workload, nothing usual is known. */
        bool is_new = usage->job.start >= (double)from || check->usual_count == 0;
        if (usage->job.run == RUN_SYSTEM)
            suspect_offer(lineup, suspect, check->usual_of_system);
        else if (run_is_job(usage->job.run) && survey->places[i] < 0)
            suspect_offer(lineup, suspect,
                          is_new                  ? 0
                          : division->origin == 0 ? fmin(suspect.part, check->usual_total)
                                                  : suspect.part);
    }
}

void culprit_name(const struct watch *watch, size_t rule_number, const struct check *check,
                  const struct survey *survey, struct finding *finding)
{
    const struct rule *rule = &watch->policy.rules[rule_number];
    struct division division = divide(rule, check, survey);
    struct lineup lineup = {.change = division.total -
                                      (check->usual_count ? check->usual_total : division.origin)};
    if (lineup.change * (finding->after - finding->before) <= 0)
        return;
    int64_t from = finding->since - llround(2 * watch->policy.interval_seconds);
    strangers_offer(&lineup, &division, check, survey, from);
    for (int i = 0; i < REGISTER_SIZE; i++) {
        const struct workload *workload = watch->workloads.places[i];
        if (workload && workload->seen_at >= from)
            suspect_offer(&lineup,
                          (struct suspect){&workload->job, workload, division.of_workloads[i], 0},
                          check->usual_count ? workload->usual_parts[rule_number] : 0);
    }
    struct suspect first = lineup.first;
    if (first.share < LEAST_CULPRIT_SHARE || first.share < 1.5 * lineup.second_share)
        return;
    bool is_mostly_new =
        first.part / lineup.change > 0 && first.share * lineup.change / first.part > 0.5;
    if (first.workload)
        first = run_pick(&division, survey,
                         register_find(&watch->workloads, first.workload->identity.key), &lineup);
    finding->job = *first.job;
    finding->job_percent = 100 * fmin(first.share, 1);
    if (first.workload)
        workload_testify(first.workload, &watch->policy, finding);
    if (first.part / lineup.change > 0)
        culprit_locate(rule, survey->window, is_mostly_new, finding);
}
