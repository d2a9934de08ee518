#include <math.h>

#include "jobs/report.h"
#include "tests/unit/unit.h"

/* Two jobs, the system and the rest, with one event. */
enum {
    SYSTEM = 2,
    UNATTRIBUTED,
    RUNS
};

struct result {
    struct value time[RUNS];
    struct value count[RUNS];
    int delivered;
};

struct charge {
    double seconds;
    double measured_seconds;
    double count;
};

static int on_run(const struct run_counts *counts, void *context)
{
    struct result *result = context;
    ck_assert_int_lt(result->delivered, RUNS);
    result->time[result->delivered] = counts->cpu_seconds;
    result->count[result->delivered++] = counts->events[0];
    return 0;
}

static struct result report_of(const struct charge charges[RUNS], double node_seconds,
                               struct value node_count, int lost_seconds)
{
    struct roster roster;
    roster_init(&roster, 1);
    struct entry *entries[] = {roster_add(&roster, 1, &(struct job){0}, RANK_BATCH, NULL),
                               roster_add(&roster, 2, &(struct job){0}, RANK_BATCH, NULL),
                               &roster.system, &roster.unattributed};
    roster_add(&roster, 3, &(struct job){0}, RANK_BATCH, NULL); /* it never begins */
    for (int i = 0; i < RUNS; i++) {
        entry_begin(entries[i], 1);
        entries[i]->account.time_ns = llround(charges[i].seconds * 1e9);
        entries[i]->account.meters[0] =
            (struct meter){charges[i].count, llround(charges[i].measured_seconds * 1e9)};
    }
    struct result result = {0};
    struct node_counts node = {1, 60 * NS_PER_SEC, value_exact(node_seconds), &node_count};
    ck_assert_int_eq(report_runs(&roster, &node, lost_seconds * NS_PER_SEC, 0.9, on_run, &result),
                     0);
    ck_assert_int_eq(result.delivered, RUNS);
    roster_deinit(&roster);
    return result;
}

#define assert_numbers(values, ...)                                                                \
    do {                                                                                           \
        const double wanted_[RUNS] = {__VA_ARGS__};                                                \
        for (int i_ = 0; i_ < RUNS; i_++)                                                          \
            ck_assert_double_eq_tol((values)[i_].number, wanted_[i_], 1e-6);                       \
    } while (0)

TEST(the_system_gets_what_the_jobs_leave_without_its_idle_time)
{
    const struct charge charges[RUNS] = {{10, 10, 100}, {30, 30, 5}, {79, 79, 20}, {1, 1, 7}};
    struct result result = report_of(charges, 45, value_exact(132), 0);
    assert_numbers(result.time, 30, 10, 4, 1);
    assert_numbers(result.count, 5, 100, 20, 7);
    ck_assert_int_eq(result.count[SYSTEM].state, VALUE_EXACT);
    ck_assert_int_eq(result.count[0].state, VALUE_ESTIMATED); /* the unattributed may be its */
}

TEST(time_that_a_hypervisor_stole_is_not_a_jobs)
{
    const struct charge charges[RUNS] = {{30, 30, 0}, {10, 10, 0}};
    assert_numbers(report_of(charges, 32, value_exact(0), 0).time, 24, 8, 0, 0);
}

TEST(scaling_never_takes_the_jobs_past_an_exact_node)
{
    const struct charge charges[RUNS] = {{30, 30, 50}, {20, 2, 10}};
    assert_numbers(report_of(charges, 50, value_exact(120), 0).count, 50, 70, 0, 0);
    struct result result = report_of(charges, 50, value_exact(200), 0);
    assert_numbers(result.count, 50, 100, 0, 50);
    ck_assert_int_eq(result.count[0].state, VALUE_EXACT);
    ck_assert_int_eq(result.count[UNATTRIBUTED].state, VALUE_SCALED);
}

TEST(what_an_unmeasured_job_counted_is_not_the_systems)
{
    const struct charge charges[RUNS] = {{30, 30, 50}, {20, 0, 0}, {70, 70, 5}};
    struct result result = report_of(charges, 50, value_make(VALUE_SCALED, 100, 0.5), 0);
    ck_assert_int_eq(result.count[1].state, VALUE_STARVED);
    assert_numbers(result.count, 50, 0, 5, 45);
}

TEST(after_lost_records_no_job_claims_to_be_exact)
{
    const struct charge charges[RUNS] = {{30, 30, 50}, {0, 0, 0}, {70, 70, 5}};
    struct result result = report_of(charges, 40, value_exact(100), 6);
    assert_numbers(result.time, 30, 0, 4, 6);
    assert_numbers(result.count, 50, 0, 5, 45);
    for (int i = 0; i < RUNS; i++)
        ck_assert(result.time[i].state == VALUE_ESTIMATED && result.count[i].coverage == 0.9);
}

TEST(an_event_that_the_node_lacks_is_missing_for_all)
{
    const struct charge charges[RUNS] = {{30, 30, 0}};
    struct result result = report_of(charges, 40, value_missing(VALUE_NOT_COUNTING), 0);
    for (int i = 0; i < RUNS; i++)
        ck_assert_int_eq(result.count[i].state, VALUE_NOT_COUNTING);
}
