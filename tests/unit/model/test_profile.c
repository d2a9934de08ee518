#include <stdio.h>

#include "model/pile.h"
#include "model/ranking.h"
#include "model/unnamed.h"
#include "model/waits.h"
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
    profile_set_event(profile, &(struct sampled_event){"cpu-clock", true});
    profile_add_build(profile, &(struct build){2, "/a/solver", "", 4096, -7, true, 5});
    profile_add_build(profile, &(struct build){3, "/a/solver", "ab12", .samples = 1});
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

TEST(builds_and_the_event_survive_the_encoding_and_merge_by_run)
{
    CLEANUP(profile_destroy) struct profile *profile = sample_profile();
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    profile_encode(profile, &bytes);
    CLEANUP(profile_destroy) struct profile *copy = NULL;
    ck_assert_int_eq(profile_decode(bytes.data, bytes.size, &copy, NULL), 0);
    ck_assert_int_eq(profile_merge(copy, profile, NULL, NULL), 0);
    ck_assert_int_eq(profile_build_count(copy), 2);
    ck_assert_str_eq(profile_build(copy, 1).build_id, "ab12");

    CLEANUP(profile_destroy) struct profile *own = profile_of_run(copy, 2);
    ck_assert_str_eq(profile_event(own)->name, "cpu-clock");
    ck_assert(profile_event(own)->is_time);
    ck_assert_int_eq(profile_build_count(own), 1);
    struct build build = profile_build(own, 0);
    ck_assert_str_eq(build.path, "/a/solver");
    ck_assert(build.size_bytes == 4096 && build.modified_ns == -7 && build.is_in_other_root);
    ck_assert_uint_eq(build.samples, 10);
}

TEST(builds_past_the_cap_are_counted)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    for (uint64_t run = 0; run <= PROFILE_MAX_BUILDS; run++)
        profile_add_build(profile, &(struct build){run, "/a", "ab", .samples = 1});
    ck_assert_int_eq(profile_build_count(profile), PROFILE_MAX_BUILDS);
    profile_add_build(profile, &(struct build){0, "/a", "ab", .samples = 1});
    ck_assert_uint_eq(profile_dropped_builds(profile), 1);
}

TEST(only_what_unnamed_format_writes_is_an_unnamed_frame)
{
    struct unnamed frame = {"0123456789abcdef0123456789abcdef01234567", UINT64_MAX};
    struct unnamed parsed;
    ck_assert(unnamed_parse(unnamed_format(&frame).text, &parsed));
    ck_assert_str_eq(parsed.build_id, frame.build_id);
    ck_assert_uint_eq(parsed.offset, UINT64_MAX);
    static const char *const others[] = {"[unknown]",
                                         "[unknown +0x1]",
                                         "[unknown ab+0x]",
                                         "[unknown ab+0x01]",
                                         "[unknown ab+0x1] x",
                                         "[unknown AB+0x1]",
                                         "[unknown 0123456789abcdef0123456789abcdef012345678+0x1]"};
    for (size_t i = 0; i < ARRAY_SIZE(others); i++)
        ck_assert_msg(!unnamed_parse(others[i], &parsed), "%s", others[i]);
}

enum crowd {
    CROWD_FRAMES,
    CROWD_STACKS,
    CROWD_PORTIONS,
    CROWD_COUNT
};

/* Samples in one phase, whose leaves take turns and whose callers or runs overfill one table. */
static uint64_t crowd(struct profile *profile, enum crowd table)
{
    static const int counts[] = {PROFILE_MAX_FRAMES, PROFILE_MAX_STACKS / 2, 200000};
    int frames[] = {0, 0, 0, profile_frame(profile, (struct frame){"io", BINARY_LABEL}, true)};
    for (int i = 0; i < counts[table]; i++) {
        const int callers[][2] = {{i, 0}, {i % 200, i / 200}, {i % 200, 0}};
        for (int j = 0; j < 2; j++) {
            char name[32];
            snprintf(name, sizeof name, "f%d", callers[table][j]);
            frames[1 + j] = profile_frame(profile, (struct frame){name, "b"}, false);
        }
        frames[0] = profile_frame(profile, (struct frame){i % 4 ? "hot" : "cool", "b"}, true);
        profile_add_portion(profile, (struct portion){table == CROWD_PORTIONS ? i / 200 : 0,
                                                      profile_stack_of(profile, frames, 4),
                                                      {1, 1}});
    }
    return counts[table];
}

static void assert_leaves_and_label_hold(const struct profile *profile, uint64_t total)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, RANK_BY_FUNCTION, 9), 0);
    ck_assert_uint_eq(ranking.count, 2);
    ck_assert_uint_eq(ranking.rows[0].tally.samples, total / 4 * 3);
    uint64_t shortened = 0;
    for (int stack = 1; stack < profile_stack_count(profile); stack++) {
        int caller = profile_stack_caller(profile, stack);
        if (caller == PROFILE_NO_CALLER)
            ck_assert_str_eq(profile_stack_frame(profile, stack).function, "io");
        else if (strcmp(profile_stack_frame(profile, caller).function, CUT_OFF_PROFILE_FULL) == 0)
            shortened += profile_stack_tally(profile, stack).samples;
    }
    struct tally cut_off;
    ck_assert_int_eq(profile_cut_off(profile, &cut_off), 0);
    ck_assert(cut_off.samples == shortened && shortened > 0 && shortened < total / 2);
}

TEST_LOOP(a_full_profile_gives_up_callers_and_keeps_leaves_and_labels, CROWD_COUNT)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    uint64_t total = crowd(profile, _i);
    assert_leaves_and_label_hold(profile, total);
    CLEANUP(profile_destroy) struct profile *copy = profile_create();
    struct tally cut_off[2];
    ck_assert_int_eq(profile_merge(copy, profile, NULL, NULL), 0);
    ck_assert(profile_cut_off(profile, &cut_off[0]) == 0 &&
              profile_cut_off(copy, &cut_off[1]) == 0);
    ck_assert_uint_eq(cut_off[1].samples, cut_off[0].samples);
}

TEST(a_merge_into_a_full_profile_keeps_leaves_too)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    crowd(profile, CROWD_FRAMES);
    struct tally before;
    struct tally after;
    ck_assert_int_eq(profile_cut_off(profile, &before), 0);
    CLEANUP(profile_destroy) struct profile *more = sample_profile();
    ck_assert_int_eq(profile_merge(profile, more, NULL, NULL), 0);
    ck_assert_int_eq(profile_cut_off(profile, &after), 0);
    ck_assert_uint_ge(after.samples - before.samples, 4);
    ck_assert_uint_eq(profile_overflow(profile).samples, 0);
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, RANK_BY_FUNCTION, 9), 0);
    ck_assert_str_eq(ranking.rows[2].frame.function, "solve");
    ck_assert_uint_eq(ranking.rows[2].tally.samples, 7);
}

TEST(a_wide_profile_and_its_copies_keep_more_stacks_whole)
{
    CLEANUP(profile_destroy) struct profile *wide = profile_create();
    profile_widen(wide);
    int frame = profile_frame(wide, (struct frame){"call", "app"}, true);
    CLEANUP(free) int *frames = calloc(PROFILE_MAX_STACKS, sizeof *frames);
    for (int i = 0; i < PROFILE_MAX_STACKS; i++)
        frames[i] = frame;
    ck_assert_int_eq(profile_stack_of(wide, frames, PROFILE_MAX_STACKS), PROFILE_MAX_STACKS);
    CLEANUP(profile_destroy) struct profile *like = profile_create_like(wide);
    ck_assert_int_eq(profile_frame(like, (struct frame){"call", "app"}, true), frame);
    ck_assert_int_eq(profile_stack_of(like, frames, PROFILE_MAX_STACKS), PROFILE_MAX_STACKS);
    profile_add(wide, PROFILE_MAX_STACKS, (struct tally){1, 1});
    CLEANUP(pile_destroy) struct pile *pile = pile_create();
    ck_assert_int_eq(pile_add_profile(pile, wide, NULL), 0);
    CLEANUP(profile_destroy) struct profile *piled = pile_to_profile(pile, &(struct pile_fit){0});
    ck_assert_int_eq(profile_stack_count(piled), PROFILE_MAX_STACKS + 1);
    CLEANUP(profile_destroy) struct profile *selected = waits_select(wide, STATES_ALL, NULL);
    ck_assert_uint_eq(profile_stack_tally(selected, PROFILE_MAX_STACKS).samples, 1);
}
