/* The pace of the allocation probes, and the weights that make up for their pauses. */
#include "profiler/alloc/weighing.h"
#include "tests/unit/unit.h"

enum {
    LIMIT_HZ = 2000,
    SECONDS = 20,
};

struct outcome {
    uint64_t hits[PROBE_KINDS];
    uint64_t true_bytes[PROBE_KINDS];
    uint64_t weighed_bytes[PROBE_KINDS];
};

static const uint64_t hit_bytes[PROBE_KINDS] = {100000, 3000000};

/* One thread, in steps of 1 ms. It runs `slowdown` times slower while its buffers are probed. */
static struct outcome simulate(double tlab_hz, double outside_hz, double slowdown)
{
    const double hz[PROBE_KINDS] = {tlab_hz, outside_hz};
    double due[PROBE_KINDS] = {0};
    struct outcome outcome = {0};
    struct pace pace = pace_start(LIMIT_HZ, 0);
    struct gaps gaps = {0};
    struct weighing weighing = {0};
    for (int64_t now_ns = 0; now_ns < SECONDS * NS_PER_SEC;) {
        gaps_note(&gaps, pace.is_paused);
        pace_resume(&pace, now_ns);
        gaps.stretch = pace.stretch;
        now_ns += NS_PER_MS;
        struct hits hits = {0};
        for (int kind = 0; kind < PROBE_KINDS; kind++) {
            due[kind] += hz[kind] / 1000 / (pace.is_paused[PROBE_NEW_TLAB] ? 1 : slowdown);
            uint64_t count = (uint64_t)due[kind];
            due[kind] -= (double)count;
            outcome.true_bytes[kind] += count * hit_bytes[kind];
            outcome.hits[kind] += hits.of_kind[kind] = pace.is_paused[kind] ? 0 : count;
            weighing.seen_bytes[kind] = hits.of_kind[kind] * hit_bytes[kind];
        }
        pace_charge(&pace, hits, now_ns);
        if (hits.of_kind[0] + hits.of_kind[1] > 0)
            weighing_settle(&weighing, &gaps, outcome.true_bytes[0] + outcome.true_bytes[1],
                            now_ns);
        for (int kind = 0; kind < PROBE_KINDS; kind++)
            outcome.weighed_bytes[kind] +=
                (uint64_t)((double)(hits.of_kind[kind] * hit_bytes[kind]) * weighing.scale[kind]);
    }
    return outcome;
}

static void assert_weighed_within(const struct outcome *outcome, int kind, double tolerance)
{
    double true_bytes = (double)outcome->true_bytes[kind];
    ck_assert_double_eq_tol((double)outcome->weighed_bytes[kind], true_bytes,
                            1 + tolerance * true_bytes);
}

TEST(a_quiet_jvm_is_never_paused_and_its_samples_weigh_their_size)
{
    struct outcome outcome = simulate(1500, 100, 1);
    for (int kind = 0; kind < PROBE_KINDS; kind++) {
        ck_assert_uint_eq(outcome.hits[kind] * hit_bytes[kind], outcome.true_bytes[kind]);
        ck_assert_uint_eq(outcome.weighed_bytes[kind], outcome.true_bytes[kind]);
    }
}

static const double storms[][3] = {{5000, 0, 1}, {1e6, 0, 10}, {0, 2e5, 1}, {2e5, 1e5, 10}};

TEST_LOOP(a_storm_is_held_to_the_limit_and_keeps_its_bytes, ARRAY_SIZE(storms))
{
    struct outcome outcome = simulate(storms[_i][0], storms[_i][1], storms[_i][2]);
    ck_assert_uint_le(outcome.hits[0] + outcome.hits[1], LIMIT_HZ * (SECONDS + 1));
    for (int kind = 0; kind < PROBE_KINDS; kind++)
        assert_weighed_within(&outcome, kind, 0.03);
}

TEST(rare_giants_are_all_seen_through_a_storm_of_buffers)
{
    struct outcome outcome = simulate(1e5, 5, 1);
    ck_assert_uint_eq(outcome.weighed_bytes[1], outcome.true_bytes[1]);
    assert_weighed_within(&outcome, PROBE_NEW_TLAB, 0.02);
}

TEST(a_buffer_that_was_hardly_used_weighs_what_was_in_it)
{
    struct weighing weighing = {0};
    weighing_settle(&weighing, &(struct gaps){.stretch = 1}, 1000, 0);
    weighing.seen_bytes[PROBE_NEW_TLAB] = 64000;
    weighing_settle(&weighing, &(struct gaps){.stretch = 1}, 2000, NS_PER_MS);
    ck_assert_double_eq(weighing.scale[PROBE_NEW_TLAB] * 64000, 1000);
}

static const int64_t false_counts[] = {-1, 10, INT64_MAX};

TEST_LOOP(a_count_that_cannot_be_true_is_not_believed, ARRAY_SIZE(false_counts))
{
    struct weighing weighing = {.seen_bytes = {100}};
    weighing_settle(&weighing, &(struct gaps){.stretch = 1}, 1000, 0);
    weighing.seen_bytes[PROBE_NEW_TLAB] = 100;
    weighing_settle(&weighing, &(struct gaps){{1, 0}, 4}, false_counts[_i], NS_PER_MS);
    ck_assert_double_eq(weighing.scale[PROBE_NEW_TLAB], 4);
    ck_assert_double_eq(weighing.scale[PROBE_OUTSIDE_TLAB], 1);
}
