#include "cli/doctor/selftest/result.h"

#include <math.h>
#include <string.h>

/* Two wrong ratios this close are one fault; other work would not repeat itself so well. */
#define REPEAT_TOLERANCE 0.2

struct result result_make(const struct plan *plan, size_t metric)
{
    return (struct result){.metric = metric,
                           .name = plan->metrics[metric].name,
                           .outcome = OUTCOME_INCONCLUSIVE,
                           .value = value_missing(VALUE_UNAVAILABLE),
                           .measured = NAN,
                           .idle = NAN,
                           .expected = {NAN, NAN, NAN}};
}

/* What the case expects of a count; for one that it does not know, what was measured. */
static double count_expected(const struct selftest_case *test, const char *metric,
                             const struct trial *trial)
{
    for (const struct expectation *known = test->expectations; known->metric; known++)
        if (strcmp(known->metric, metric) == 0)
            return known->figure * trial->units;
    return evidence_share(trial_evidence(trial, metric)).best;
}

static double value_expected(const struct selftest_case *test,
                             const struct expectation *expectation, const struct trial *trial)
{
    const struct spell *loaded = &trial->spells[SPELL_LOADED];
    switch (expectation->kind) {
    case EXPECT_RATE:
        return expectation->figure * trial->units / loaded->window->seconds;
    case EXPECT_CPU_TIME:
        return loaded->own_cpu_seconds;
    case EXPECT_QUOTIENT:
        return expectation->figure * count_expected(test, expectation->dividend, trial) /
               count_expected(test, expectation->divisor, trial);
    default:
        return expectation->figure * trial->units;
    }
}

static struct judgement share_assess(struct result *result, const struct selftest_case *test,
                                     const struct expectation *expectation,
                                     const struct trial *trial)
{
    struct span share = evidence_share(trial_evidence(trial, result->name));
    if (expectation->kind == EXPECT_QUOTIENT)
        share = quotient_share(result->value.number, trial_evidence(trial, expectation->dividend),
                               trial_evidence(trial, expectation->divisor));
    double best = value_expected(test, expectation, trial);
    result->measured = share.best;
    result->expected = (struct span){best, best * expectation->low, best * expectation->high};
    if (!isfinite(best) && value_is_present(result->value))
        return (struct judgement){OUTCOME_INCONCLUSIVE, "what it divides by was not measured"};
    return judge_share(result->value, share, result->expected);
}

static const struct planned_metric *planned_in(const struct trial *trial, const char *name)
{
    const struct planned_metric *planned = trial->plan.metrics;
    while (strcmp(planned->name, name) != 0)
        planned++;
    return planned;
}

static struct judgement power_assess(struct result *result, const struct expectation *expectation,
                                     const struct trial *trial)
{
    bool is_whole = planned_in(trial, result->name)->socket == PLAN_WHOLE_NODE;
    int sockets = is_whole ? trial->plan.node->socket_count : 1;
    result->expected = (struct span){NAN, expectation->low * sockets, expectation->high * sockets};
    return judge_power(trial_evidence(trial, result->name), result->expected);
}

static struct judgement unexpected_assess(struct value value)
{
    if (value.state == VALUE_NOT_COUNTING)
        return (struct judgement){OUTCOME_SILENT, ""};
    return (struct judgement){value_is_present(value) ? OUTCOME_SHOWN : OUTCOME_INCONCLUSIVE,
                              "no load here has a known answer for it"};
}

void result_assess(struct result *result, const struct selftest_case *test,
                   const struct expectation *expectation, const struct trial *trial,
                   const struct stage *stage)
{
    struct evidence evidence = trial_evidence(trial, result->name);
    result->load = test->name;
    result->cpu = stage->cpu;
    result->value = evidence.loaded;
    result->measured = evidence.loaded.number;
    result->idle = (evidence.idle[0] + evidence.idle[1]) / 2;
    struct judgement judgement = unexpected_assess(result->value);
    if (expectation && expectation->kind == EXPECT_POWER)
        judgement = power_assess(result, expectation, trial);
    else if (expectation)
        judgement = share_assess(result, test, expectation, trial);
    bool is_low = value_is_present(result->value) && result->measured < result->expected.best;
    if (judgement.outcome == OUTCOME_WRONG && is_low && test->needs_memory && stage->may_fit_caches)
        judgement = (struct judgement){OUTCOME_INCONCLUSIVE,
                                       "too little memory is free to get past the caches"};
    result->outcome = judgement.outcome;
    error_format(&result->detail, 0, "%s", judgement.reason);
    if (value_is_present(result->value))
        return;
    result->measured = result->idle = NAN;
    if (result->outcome != OUTCOME_WRONG)
        counters_explain(trial->counters,
                         (size_t)(planned_in(trial, result->name) - trial->plan.metrics),
                         &result->detail);
}

static bool faults_agree(const struct result *first, const struct result *second)
{
    double one = first->measured / first->expected.most;
    double other = second->measured / second->expected.most;
    if (isnan(one) || isnan(other))
        return isnan(one) && isnan(other);
    return fabs(one - other) <= REPEAT_TOLERANCE * fmax(one, other);
}

bool result_confirm(struct result *kept, const struct result *fresh, bool is_last_run)
{
    bool was_wrong = kept->outcome == OUTCOME_WRONG;
    bool is_wrong = fresh->outcome == OUTCOME_WRONG;
    bool is_confirmed = was_wrong && is_wrong && faults_agree(kept, fresh);
    bool is_final = is_confirmed || (!is_wrong && fresh->outcome != OUTCOME_INCONCLUSIVE);
    /* A run that shows nothing does not wipe out a fault that the next may confirm. */
    if (is_final || is_wrong || !was_wrong)
        *kept = *fresh;
    if (!is_final && is_last_run && kept->outcome == OUTCOME_WRONG) {
        kept->outcome = OUTCOME_INCONCLUSIVE;
        error_format(&kept->detail, 0, "out of range, but not alike twice; try on an idle node");
    }
    return is_final || is_last_run;
}
