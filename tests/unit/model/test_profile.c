#include <stdio.h>

#include "model/ranking.h"
#include "tests/unit/unit.h"

static struct profile *sample_profile(void)
{
    struct profile *profile = profile_create();
    int root = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){"main", "solver"});
    struct frame solve = {"solve", "solver"};
    profile_add(profile, profile_stack(profile, root, solve), (struct tally){4, 400});
    profile_add(profile, profile_stack(profile, PROFILE_NO_CALLER, solve), (struct tally){3, 300});
    profile_add(profile, root, (struct tally){20, 100});
    profile_add(profile, profile_stack(profile, root, (struct frame){"a\x1b", "libc.so.6"}),
                (struct tally){2, 200});
    return profile;
}

static void assert_sample_ranking(const struct profile *profile)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, RANK_BY_FUNCTION, 2), 0);
    ck_assert_uint_eq(ranking.count, 2);
    ck_assert_str_eq(ranking.rows[0].frame.function, "solve");
    ck_assert_uint_eq(ranking.rows[0].tally.samples, 7);
    ck_assert_double_eq(ranking.rows[0].percent, 70);
    ck_assert_str_eq(ranking.rows[1].frame.function, "a?");
}

TEST(functions_rank_by_weight_across_stacks)
{
    CLEANUP(profile_destroy) struct profile *profile = sample_profile();
    assert_sample_ranking(profile);
}

TEST(binaries_rank_too)
{
    CLEANUP(profile_destroy) struct profile *profile = sample_profile();
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, RANK_BY_BINARY, 9), 0);
    ck_assert_uint_eq(ranking.count, 2);
    ck_assert_str_eq(ranking.rows[0].frame.binary, "solver");
    ck_assert_double_eq(ranking.rows[0].percent, 80);
}

TEST(what_does_not_fit_is_counted_as_overflow)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    for (int i = 0; i < PROFILE_MAX_FRAMES + 99; i++) {
        char name[32];
        snprintf(name, sizeof name, "f%d", i);
        int stack = profile_stack(profile, PROFILE_NO_CALLER, (struct frame){name, "b"});
        profile_add(profile, stack, (struct tally){1, 1});
    }
    ck_assert_uint_eq(profile_total(profile).samples, PROFILE_MAX_FRAMES + 99);
    ck_assert_uint_eq(profile_overflow(profile).samples, 100);
}

TEST(a_profile_survives_its_encoding_and_no_part_of_it_decodes)
{
    CLEANUP(profile_destroy) struct profile *profile = sample_profile();
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    profile_encode(profile, &bytes);
    CLEANUP(profile_destroy) struct profile *copy = NULL;
    for (size_t size = 0; size < bytes.size; size++)
        ck_assert_int_eq(profile_decode(bytes.data, size, &copy, NULL), -EBADMSG);
    ck_assert_int_eq(profile_decode(bytes.data, bytes.size, &copy, NULL), 0);
    assert_sample_ranking(copy);
}

TEST(a_damaged_encoding_gives_an_error_or_a_sound_tree)
{
    CLEANUP(profile_destroy) struct profile *profile = sample_profile();
    uint64_t seed = 7;
    for (int round = 0; round < 3000; round++) {
        CLEANUP(buffer_deinit) struct buffer bytes = {0};
        profile_encode(profile, &bytes);
        bytes.data[unit_random(&seed) % bytes.size] = (char)unit_random(&seed);
        CLEANUP(profile_destroy) struct profile *copy = NULL;
        if (profile_decode(bytes.data, bytes.size, &copy, NULL) < 0)
            continue;
        for (int stack = 0; stack < profile_stack_count(copy); stack++) {
            ck_assert_int_lt(profile_stack_caller(copy, stack), stack);
            ck_assert_uint_lt(strlen(profile_stack_frame(copy, stack).function), bytes.size);
        }
    }
}
