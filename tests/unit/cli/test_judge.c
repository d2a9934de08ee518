#include <math.h>

#include "cli/doctor/selftest/result.h"
#include "tests/unit/unit.h"

static const struct span thousand = {1000, 850, 1250};

static enum outcome outcome_of(struct evidence evidence)
{
    return judge_share(evidence.loaded, evidence_share(evidence), thousand).outcome;
}

static const struct {
    struct evidence evidence;
    enum outcome outcome;
} readings[] = {
    {{{VALUE_EXACT, 1000, 1}, {0, 0}, false}, OUTCOME_OK},
    {{{VALUE_EXACT, 1200, 1}, {190, 210}, false}, OUTCOME_OK},
    {{{VALUE_EXACT, 2000, 1}, {10, 10}, false}, OUTCOME_WRONG},
    {{{VALUE_EXACT, 500, 1}, {10, 10}, false}, OUTCOME_WRONG},
    {{{VALUE_EXACT, 2000, 1}, {1000, 1000}, false}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_EXACT, 1000, 1}, {500, 500}, false}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_EXACT, 1000, 1}, {9000, 9000}, false}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_EXACT, 2000, 1}, {0, 0}, true}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_EXACT, 1000, 1}, {0, 0}, true}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_EXACT, 500, 1}, {0, 0}, true}, OUTCOME_WRONG},
    {{{VALUE_SCALED, 1000, 0.5}, {0, 0}, false}, OUTCOME_OK},
    {{{VALUE_SCALED, 2000, 0.5}, {0, 0}, false}, OUTCOME_WRONG},
    {{{VALUE_SCALED, 2000, 0.01}, {0, 0}, false}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_ESTIMATED, 500, 0.5}, {0, 0}, false}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_STARVED, 0, 0}, {0, 0}, false}, OUTCOME_INCONCLUSIVE},
    {{{VALUE_NOT_COUNTING, 0, 0}, {0, 0}, false}, OUTCOME_WRONG},
};

TEST_LOOP(readings_are_judged, ARRAY_SIZE(readings))
{
    ck_assert_int_eq(outcome_of(readings[_i].evidence), readings[_i].outcome);
}

static double uniform(uint64_t *state)
{
    return (double)(unit_random(state) % 10001) / 10000;
}

TEST(drifting_background_never_gives_a_false_verdict)
{
    uint64_t state = 7;
    int decided = 0;
    for (int i = 0; i < 20000; i++) {
        double factor = (double[]){0.5, 1, 2}[i % 3];
        double idle = pow(10, 4 * uniform(&state));
        struct evidence evidence = {
            .loaded = value_exact(factor * (1000 + idle * 1.5 * uniform(&state))),
            .idle = {factor * idle, factor * idle},
        };
        enum outcome outcome = outcome_of(evidence);
        ck_assert_int_ne(outcome, factor == 1 ? OUTCOME_WRONG : OUTCOME_OK);
        decided += outcome != OUTCOME_INCONCLUSIVE;
    }
    ck_assert_int_gt(decided, 10000);
}

TEST(every_metric_has_a_load_that_catches_a_factor_of_two)
{
    for (const struct selftest_case *test = selftest_cases; test->name; test++) {
        for (const struct expectation *known = test->expectations; known->metric; known++) {
            bool may_count_prefetches = test->step == load_chase;
            if (known->kind != EXPECT_POWER)
                ck_assert_msg(known->low > 0.5 && (known->high < 2 || may_count_prefetches), "%s",
                              known->metric);
        }
    }
}

TEST(a_quotient_leaves_out_the_background_and_keeps_its_own_error)
{
    struct evidence instructions = {value_exact(1510), {10, 10}, false};
    struct evidence cycles = {value_exact(1100), {100, 100}, false};
    ck_assert_double_eq_tol(quotient_share(1510.0 / 1100, instructions, cycles).best, 1.5, 1e-9);
    ck_assert_double_lt(quotient_share(1100.0 / 1510, instructions, cycles).most, 1);
    cycles.idle[0] = 1100;
    ck_assert(isinf(quotient_share(1, instructions, cycles).most));
}

TEST(power_must_be_plausible_and_rise)
{
    struct span plausible = {NAN, 1, 1000};
    struct evidence evidence = {value_exact(70), {60, 61}, false};
    ck_assert_int_eq(judge_power(evidence, plausible).outcome, OUTCOME_OK);
    evidence.loaded.number = 61;
    ck_assert_int_eq(judge_power(evidence, plausible).outcome, OUTCOME_INCONCLUSIVE);
    evidence.loaded.number = 70000;
    ck_assert_int_eq(judge_power(evidence, plausible).outcome, OUTCOME_WRONG);
}

/* Each run is a ratio, and 0 an inconclusive one. */
static enum outcome outcome_after(const double runs[3])
{
    struct result kept = {.outcome = OUTCOME_INCONCLUSIVE};
    for (int run = 0; run < 3; run++) {
        struct result fresh = {.measured = 1000 * runs[run], .expected = thousand};
        fresh.outcome = runs[run] == 1 ? OUTCOME_OK : OUTCOME_WRONG;
        if (runs[run] == 0)
            fresh.outcome = OUTCOME_INCONCLUSIVE;
        if (result_confirm(&kept, &fresh, run == 2))
            return kept.outcome;
    }
    return OUTCOME_COUNT;
}

TEST(a_fault_counts_only_if_it_repeats)
{
    ck_assert_int_eq(outcome_after((double[]){2, 2.1, 1}), OUTCOME_WRONG);
    ck_assert_int_eq(outcome_after((double[]){2, 0, 2}), OUTCOME_WRONG);
    ck_assert_int_eq(outcome_after((double[]){2, 1, 2}), OUTCOME_OK);
    ck_assert_int_eq(outcome_after((double[]){2, 5, 3}), OUTCOME_INCONCLUSIVE);
    ck_assert_int_eq(outcome_after((double[]){2, 0, 0}), OUTCOME_INCONCLUSIVE);
}
