#include <math.h>
#include <stdio.h>
#include <string.h>

#include "alerts/compare/compare.h"
#include "model/frame.h"
#include "tests/unit/unit.h"

enum {
    PERIOD_NS = 2000000
};

/* A path is "main;solve@libfoo.so"; a frame with no binary is in "app". */
static void stack_add(struct profile *profile, const char *path, uint64_t samples, uint64_t period)
{
    CLEANUP(free) char *copy = strdup(path);
    int stack = PROFILE_NO_CALLER;
    for (char *rest = copy, *name; (name = strsep(&rest, ";"));) {
        char *function = strsep(&name, "@");
        stack = profile_stack(profile, stack, (struct frame){function, name ? name : "app"});
    }
    if (samples > 0)
        profile_add(profile, stack, (struct tally){samples, samples * period});
}

/* "main;a=100 main;b=50" */
static struct profile *profile_of(const char *text)
{
    struct profile *profile = profile_create();
    CLEANUP(free) char *copy = strdup(text);
    for (char *rest = copy, *count; (count = strsep(&rest, " "));) {
        const char *path = strsep(&count, "=");
        stack_add(profile, path, strtoul(count, NULL, 10), PERIOD_NS);
    }
    return profile;
}

/* Gives up the profiles. */
static struct comparison profiles_compare(struct profile *before, struct profile *after,
                                          struct compare_order order)
{
    order.sides[BEFORE].profile = before;
    order.sides[AFTER].profile = after;
    order.sides[BEFORE].scale = order.sides[AFTER].scale = 1e-9;
    struct comparison result;
    ck_assert_int_eq(comparison_init(&result, &order), 0);
    profile_destroy(before);
    profile_destroy(after);
    return result;
}

#define USUAL .variation = 0.35, .is_work_known = true
#define COMPARE(name, before, after, ...)                                                          \
    CLEANUP(comparison_deinit)                                                                     \
    struct comparison name = profiles_compare(profile_of(before), profile_of(after),               \
                                              (struct compare_order){__VA_ARGS__})

static const struct change *change_named(const struct comparison *result, const char *function)
{
    for (size_t i = 0; i < result->count; i++)
        if (strcmp(result->changes[i].frame.function, function) == 0)
            return &result->changes[i];
    ck_abort_msg("there is no %s", function);
}

static size_t verdicts_count(const struct comparison *result)
{
    size_t count = 0;
    for (size_t i = 0; i < result->count; i++)
        count += result->changes[i].verdict != VERDICT_SAME;
    return count;
}

TEST(a_tripled_function_leads_in_seconds)
{
    COMPARE(result, "main;a=105 main;b=300 main;c=50", "main;a=315 main;b=290 main;c=55", USUAL);
    ck_assert_str_eq(result.changes[0].frame.function, "a");
    ck_assert_double_eq_tol(result.changes[0].amount[AFTER], 0.63, 1e-9);
    ck_assert_double_eq_tol(result.new_cost, 0.42, 1e-9);
    ck_assert_int_eq(result.total.verdict, VERDICT_SLOWER);
    ck_assert_uint_eq(verdicts_count(&result), 1);
}

static const struct {
    const char *before;
    const char *after;
    const char *first; /* the leading new cost; NULL for no regression */
    size_t verdicts;
} cases[] = {
    /* The machine, and more than the machine */
    {"m;a=5000 m;b=3000", "m;a=6500 m;b=3900", NULL, 0},
    {"m;a=5000 m;b=3000", "m;a=10000 m;b=6000", "a", 2},
    {"m;a=100 m;b=60", "m;a=200 m;b=120", "a", 2},
    {"m;a=200", "m;a=400", "a", 1},
    {"m;a=2000", "m;a=2600", NULL, 0},
    {"m;a=9000 m;b=500", "m;a=11700 m;b=1100", "b", 1},
    {"m;a=900 m;b=200", "m;a=1440 m;b=200", "a", 1},
    {"m;a=900 m;b=900 m;c=900", "m;a=300 m;b=300 m;c=900", NULL, 2},
    {"m;a=2000", "m;a=2000 m;a;sysvec_timer@[kernel];tick@[kernel]=60", NULL, 0},
    {"m;a=2000", "m;a=2000 m;a;sys_read@[kernel];copy@[kernel]=60", "copy", 1},
    /* Other spellings */
    {"m;a.isra.0=500 m;b=500", "m;a.constprop.1=300 m;a.cold=200 m;b=500", NULL, 0},
    {"m@old;a@old=500 m@old;b@old=500", "m@new;a@new=500 m@new;b@new=1500", "b", 1},
    {"m;[unknown]@libz.so.1.2=500", "m;[unknown]@libz.so.1.10=500", NULL, 0},
    /* Moved cost, and new cost beside it */
    {"m;a=500 m;b=500", "m;a2=520 m;b=500", NULL, 2},
    {"m;a=500 m;b=500", "m;a2=1500 m;b=500", "a2", 2},
    {"m;a=100 m;a;h=400 m;b=500", "m;a=500 m;b=500", NULL, 2},
    {"m;a=900 m;b=500", "m;a=300 m;a;x=300 m;a;y=300 m;b=500", NULL, 3},
    {"m;a=600 m;b=300", "m;a=300 m;b=600", NULL, 2},
    {"m;a=1000 m;b=500", "m;a=870 m;a;x=200 m;b=500", NULL, 1},
    {"m;a=1000 m;b=500", "m;a=970 m;a;x=200 m;b=500", "x", 1},
    {"m;p;a=600 m;q;b=300 m;c=900", "m;p;a=300 m;q;b=600 m;c=900", "b", 2},
    {"m;a=500", "m;a=500 m;n=100", "n", 1},
    /* Samples without names */
    {"m;[unknown]=1000", "m;a=600 m;b=400", NULL, 0},
    {"m;a=600 m;b=400", "m;[unknown]=1000", NULL, 0},
    {"m;a=900 [overflow]@=300", "m;a=900 m;b=200 m;c=100", NULL, 0},
    {"m;a=900 m;b=300", "m;a=900 [hidden]@=300", NULL, 0},
    {"m;[unknown]=500 m;f@libf.so=500", "m;[unknown]=1500 m;f@libf.so=500", "[unknown]", 1},
};

TEST_LOOP(planted_answers_come_back, ARRAY_SIZE(cases))
{
    COMPARE(result, cases[_i].before, cases[_i].after, USUAL);
    ck_assert_int_eq(result.new_cost > 0, cases[_i].first != NULL);
    if (cases[_i].first)
        ck_assert_str_eq(result.changes[0].frame.function, cases[_i].first);
    ck_assert_uint_eq(verdicts_count(&result), cases[_i].verdicts);
    ck_assert(result.is_conclusive);
}

TEST(a_rename_is_marked_at_both_ends)
{
    COMPARE(result, "m;a=500 m;b=100 m;c=900", "m;a2=500 m;b2=100 m;c=900", USUAL);
    ck_assert_str_eq(change_named(&result, "a2")->moved_from.function, "a");
    ck_assert_str_eq(change_named(&result, "b")->moved_to.function, "b2");
    ck_assert_int_eq(change_named(&result, "a2")->verdict, VERDICT_NEW);
    ck_assert_int_eq(change_named(&result, "a")->verdict, VERDICT_GONE);
}

TEST(a_shift_in_a_busy_program_is_not_taken_for_a_move)
{
    COMPARE(result, "m;a=300 m;b=700", "m;a=560 m;b=440", .variation = 0.35);
    ck_assert_double_gt(change_named(&result, "a")->new_cost, 0);
    COMPARE(added, "m;a=600 m;b=400", "m;a=360 m;a;x=400 m;b=240", .variation = 0.35);
    ck_assert_double_gt(change_named(&added, "x")->new_cost, 0);
    COMPARE(split, "m;a=600 m;b=400", "m;a=200 m;a;x=400 m;b=400", .variation = 0.35);
    ck_assert_double_eq(split.new_cost, 0);
}

TEST(instructions_tell_the_program_from_the_machine)
{
    const char *before = "m;a=5000 m;b=3000";
    const char *after = "m;a=6250 m;b=3750";
    COMPARE(machine, before, after, USUAL, .instructions_ratio = 1);
    COMPARE(program, before, after, USUAL, .instructions_ratio = 1.25);
    ck_assert_double_eq(machine.new_cost, 0);
    ck_assert_double_eq_tol(program.new_cost, 4, 1e-9);
    ck_assert_uint_eq(verdicts_count(&program), 2);
}

TEST(a_rise_in_the_kernel_is_put_under_the_programs_function)
{
    COMPARE(
        result, "m;load;read@libc.so.6;copy@[kernel]=300 m;save;write@libc.so.6;copy@[kernel]=20",
        "m;load;read@libc.so.6;copy@[kernel]=300 m;save;write@libc.so.6;copy@[kernel]=620", USUAL);
    ck_assert_str_eq(result.changes[0].caller.function, "save");
}

TEST(trimmed_stacks_blame_no_caller)
{
    struct profile *before = profile_of("m;b=500");
    stack_add(before, "not kept@" BINARY_CUT_OFF ";a", 500, PERIOD_NS);
    CLEANUP(comparison_deinit)
    struct comparison result = profiles_compare(
        before, profile_of("m;b=500 m;p;a=500 m;q;a=300 m;r;a=200"), (struct compare_order){USUAL});
    ck_assert_double_eq_tol(result.new_cost, 1, 1e-9);
    ck_assert_ptr_null(result.changes[0].caller.function);
}

TEST(what_was_not_seen_is_no_rise)
{
    COMPARE(lost, "m;a=300", "m;a=900", USUAL, .sides[BEFORE].lost_samples = 600);
    COMPARE(user, "m;a=300", "m;a=300 m;k@[kernel]=600", USUAL, .leaves_out_kernel = true);
    ck_assert_double_eq(lost.new_cost + user.new_cost, 0);
    ck_assert(!lost.is_conclusive);
}

TEST(a_few_samples_are_too_little_data)
{
    COMPARE(result, "m;a=4", "m;a=9", USUAL);
    ck_assert_double_eq(result.new_cost, 0);
    ck_assert(!result.is_conclusive);
}

TEST_LOOP(a_counted_total_needs_no_samples, 2)
{
    struct profile *profiles[] = {profile_create(), profile_create()};
    stack_add(profiles[BEFORE], "m;a", 5, 25 * PERIOD_NS);
    stack_add(profiles[AFTER], "m;a", 10, 25 * PERIOD_NS);
    CLEANUP(comparison_deinit)
    struct comparison result = profiles_compare(
        profiles[BEFORE], profiles[AFTER], (struct compare_order){USUAL, .are_totals_counted = _i});
    ck_assert_double_eq_tol(result.new_cost, _i ? 0.25 : 0, 1e-9);
    ck_assert_int_eq(result.is_conclusive, _i);
}

TEST(binaries_can_be_the_rows)
{
    COMPARE(result, "m;a=300 m;f@libf.so=100", "m;b=300 m;f@libf.so=200 m;g@libf.so=200", USUAL,
            .is_by_binary = true);
    ck_assert_uint_eq(result.count, 2);
    ck_assert_str_eq(result.changes[0].frame.function, "libf.so");
    ck_assert_double_eq_tol(result.new_cost, 0.6, 1e-9);
}

TEST(only_compilers_suffixes_are_cut)
{
    ck_assert_uint_eq(function_stem_length("f(int) [clone .isra.0] [clone .cold]"), 6);
    ck_assert_uint_eq(function_stem_length("f.part.0.cold"), 1);
    ck_assert_uint_eq(function_stem_length("a::f::h0123456789abcdef"), 4);
    ck_assert_uint_eq(function_stem_length("Table.partition"), 15);
    ck_assert_uint_eq(function_stem_length("app.part.Wheel.turn"), 19);
}

static double uniform(uint64_t *seed)
{
    return ((double)(unit_random(seed) % 1000000) + 0.5) / 1e6;
}

static uint64_t poisson(uint64_t *seed, double mean)
{
    uint64_t count = 0;
    while ((mean += log(uniform(seed))) > 0)
        count++;
    return count;
}

/* 4 s in 60 functions of Zipf's sizes, on a machine up to 30% slow, and 5% more for each. */
static struct profile *run_simulate(uint64_t *seed, uint64_t period, double second_factor)
{
    struct profile *profile = profile_create();
    double machine = 1 + 0.3 * uniform(seed);
    for (int i = 1; i <= 60; i++) {
        char path[32];
        snprintf(path, sizeof path, "main;f%d", i);
        double ns =
            0.85e9 / i * machine * (1 + 0.05 * uniform(seed)) * (i == 2 ? second_factor : 1);
        stack_add(profile, path, poisson(seed, ns / (double)period), period);
    }
    return profile;
}

TEST_LOOP(equal_runs_are_cleared_at_any_two_rates, 3)
{
    static const uint64_t periods[][SIDES] = {
        {PERIOD_NS, PERIOD_NS}, {PERIOD_NS, 25 * PERIOD_NS}, {25 * PERIOD_NS, PERIOD_NS}};
    uint64_t seed = 1 + _i;
    int alarms = 0;
    for (int i = 0; i < 100; i++) {
        struct profile *before = run_simulate(&seed, periods[_i][BEFORE], 1);
        CLEANUP(comparison_deinit)
        struct comparison result = profiles_compare(
            before, run_simulate(&seed, periods[_i][AFTER], 1), (struct compare_order){USUAL});
        alarms += result.new_cost > 0 || verdicts_count(&result) > 0;
    }
    ck_assert_int_le(alarms, 2);
}

TEST(a_tripled_function_is_found_among_noise)
{
    uint64_t seed = 7;
    for (int i = 0; i < 50; i++) {
        struct profile *before = run_simulate(&seed, PERIOD_NS, 1);
        CLEANUP(comparison_deinit)
        struct comparison result = profiles_compare(before, run_simulate(&seed, PERIOD_NS, 3),
                                                    (struct compare_order){USUAL});
        ck_assert_str_eq(result.changes[0].frame.function, "f2");
        ck_assert_double_gt(result.changes[0].new_cost, 0);
    }
}

TEST(recordings_with_more_functions_than_an_agents_profile_are_compared)
{
    struct profile *sides[] = {profile_of("main;solve=500"), profile_of("main;solve=1500")};
    for (enum side side = BEFORE; side < SIDES; side++) {
        profile_widen(sides[side]);
        for (int i = 0; i <= PROFILE_MAX_FRAMES; i++) {
            char path[32];
            snprintf(path, sizeof path, "f%d_%d", side, i);
            stack_add(sides[side], path, 0, PERIOD_NS);
        }
    }
    CLEANUP(comparison_deinit)
    struct comparison result =
        profiles_compare(sides[BEFORE], sides[AFTER], (struct compare_order){USUAL});
    ck_assert_int_eq(change_named(&result, "solve")->verdict, VERDICT_SLOWER);
}
