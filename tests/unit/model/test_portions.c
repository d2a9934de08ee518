/* A profile's split by run. */
#include <stdio.h>

#include "model/profile.h"
#include "tests/unit/unit.h"

#define LAST_RUN ((UINT64_C(1) << 53) - 1)

static void plant(struct profile *profile, uint64_t run, const char *function, uint64_t samples)
{
    int root = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){"main", "b"});
    int stack = profile_stack(profile, root, (struct frame){function, "b"});
    profile_add_portion(profile, (struct portion){run, stack, {samples, 10 * samples}});
}

static struct profile *two_jobs(void)
{
    struct profile *profile = profile_create();
    plant(profile, 2, "solve", 3);
    plant(profile, 3, "solve", 5);
    plant(profile, 3, "mesh", 7);
    plant(profile, 2, "solve", 1);
    return profile;
}

static void assert_portions(const struct profile *profile, const char *expected)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct portion portion = profile_portion(profile, i);
        if (portion.tally.samples == 0)
            continue;
        ck_assert_uint_eq(portion.tally.weight, 10 * portion.tally.samples);
        buffer_printf(&text, "%lu", portion.run);
        for (int at = portion.stack; at != PROFILE_NO_CALLER;
             at = profile_stack_caller(profile, at))
            buffer_printf(&text, " %s", profile_stack_frame(profile, at).function);
        buffer_printf(&text, " %lu;", portion.tally.samples);
    }
    ck_assert_str_eq(buffer_text(&text), expected);
}

static void assert_adds_up(const struct profile *profile, uint64_t total)
{
    CLEANUP(free) uint64_t *sums = calloc(profile_stack_count(profile), sizeof *sums);
    uint64_t all = 0;
    for (int i = 0; i < profile_portion_count(profile); i++) {
        struct portion portion = profile_portion(profile, i);
        sums[portion.stack] += portion.tally.samples;
        all += portion.tally.samples;
    }
    for (int stack = 0; stack < profile_stack_count(profile); stack++)
        if (sums[stack] != profile_stack_tally(profile, stack).samples)
            ck_abort_msg("the portions of stack %d do not add up", stack);
    ck_assert_uint_eq(all, total);
    ck_assert_uint_eq(profile_total(profile).samples, total);
}

static struct profile *recoded(const struct profile *profile)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    profile_encode(profile, &bytes);
    struct profile *copy = NULL;
    ck_assert_int_eq(profile_decode(bytes.data, bytes.size, &copy, NULL), 0);
    return copy;
}

TEST(portions_add_up_and_survive_the_encoding)
{
    CLEANUP(profile_destroy) struct profile *profile = two_jobs();
    plant(profile, LAST_RUN, "io", 2);
    CLEANUP(profile_destroy) struct profile *copy = recoded(profile);
    assert_portions(copy,
                    "2 solve main 4;3 solve main 5;3 mesh main 7;9007199254740991 io main 2;");
    assert_adds_up(copy, 18);
}

TEST(the_profile_of_a_run_holds_not_even_the_names_of_another)
{
    CLEANUP(profile_destroy) struct profile *profile = two_jobs();
    CLEANUP(profile_destroy) struct profile *own = profile_of_run(profile, 2);
    assert_portions(own, "2 solve main 4;");
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    profile_encode(own, &bytes);
    ck_assert(memmem(bytes.data, bytes.size, "solve", 5) &&
              !memmem(bytes.data, bytes.size, "mesh", 4));
    CLEANUP(profile_destroy) struct profile *none = profile_of_run(NULL, 2);
    assert_portions(none, "");
}

static bool make_system(uint64_t *run, UNUSED void *context)
{
    *run = RUN_SYSTEM;
    return true;
}

TEST(a_merge_adds_by_name_and_can_change_runs)
{
    CLEANUP(profile_destroy) struct profile *from = two_jobs();
    CLEANUP(profile_destroy) struct profile *into = profile_create();
    plant(into, 3, "mesh", 100);
    ck_assert_int_eq(profile_merge(into, from, NULL, NULL), 0);
    ck_assert_int_eq(profile_merge(into, from, make_system, NULL), 0);
    assert_portions(into,
                    "3 mesh main 107;2 solve main 4;3 solve main 5;1 solve main 9;1 mesh main 7;");
    assert_adds_up(into, 132);
}

TEST(what_a_merge_has_no_room_for_stays_its_runs_as_overflow)
{
    CLEANUP(profile_destroy) struct profile *into = profile_create();
    for (int i = 0; i < PROFILE_MAX_FRAMES; i++) {
        char name[32];
        snprintf(name, sizeof name, "f%d", i);
        profile_stack(into, PROFILE_NO_CALLER, (struct frame){name, "b"});
    }
    CLEANUP(profile_destroy) struct profile *from = two_jobs();
    ck_assert_int_eq(profile_merge(into, from, NULL, NULL), 0);
    assert_portions(into, "2 [overflow] 4;3 [overflow] 12;");
}

TEST(too_many_portions_lose_first_their_frame_and_then_their_run)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    int stack = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){"f", "b"});
    uint64_t count = PROFILE_MAX_PORTIONS + 99;
    for (uint64_t i = 0; i < count; i++)
        profile_add_portion(profile, (struct portion){RUN_FIRST_JOB + i, stack, {1, 10}});
    profile_add_portion(profile, (struct portion){RUN_FIRST_JOB, stack, {1, 10}});
    CLEANUP(profile_destroy) struct profile *copy = recoded(profile);
    ck_assert_int_eq(profile_portion_count(copy), PROFILE_MAX_PORTIONS);
    assert_adds_up(copy, count + 1);
    CLEANUP(profile_destroy) struct profile *first = profile_of_run(copy, RUN_FIRST_JOB);
    assert_portions(first, "2 f 2;");
    CLEANUP(profile_destroy) struct profile *late = profile_of_run(copy, 262000);
    assert_portions(late, "262000 [overflow] 1;");
    CLEANUP(profile_destroy) struct profile *rest = profile_of_run(copy, RUN_UNATTRIBUTED);
    assert_portions(rest, "0 [overflow] 100;");
}
