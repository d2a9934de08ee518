#include <stdio.h>
#include <string.h>

#include "model/phase.h"
#include "model/pile.h"
#include "model/ranking.h"
#include "tests/unit/unit.h"

/* A letter for each frame: a capital is a label, and "~" a cut. */
static void plant(struct profile *profile, uint64_t run, const char *letters, uint64_t weight)
{
    int stack = PROFILE_NO_CALLER;
    for (; *letters; letters++) {
        const char *binary = *letters == '~' ? BINARY_CUT_OFF : "solver";
        struct frame frame = {(char[]){*letters, '\0'}, *letters <= 'Z' ? BINARY_LABEL : binary};
        stack = profile_stack(profile, stack, frame);
    }
    profile_add_portion(profile, (struct portion){run, stack, {1, weight}});
}

static void assert_ranks(const struct profile *profile, enum rank_by by, const char *expected)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, by, SIZE_MAX), 0);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < ranking.count; i++) {
        const struct ranked *row = &ranking.rows[i];
        buffer_printf(&text, "%s%s %.0f", i ? ", " : "", row->frame.function, row->percent);
        if (ranking.has_totals)
            buffer_printf(&text, "/%.0f", row->total_percent);
    }
    ck_assert_str_eq(buffer_text(&text), expected);
}

static struct profile *profile_planted(void)
{
    struct profile *profile = profile_create();
    plant(profile, 2, "Amfgfg", 40);
    plant(profile, 3, "Amf", 20);
    plant(profile, 2, "B~gh", 25);
    plant(profile, 2, "m", 10);
    plant(profile, 2, "B~", 3);
    profile_add(profile, 0, (struct tally){1, 2});
    return profile;
}

TEST(totals_count_recursion_once_and_only_code_is_hot)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_planted();
    assert_ranks(profile, RANK_BY_FUNCTION, "g 40/65, h 25/25, f 20/60, m 10/70, [overflow] 5/5");
    assert_ranks(profile, RANK_BY_BINARY, "solver 95/95, [overflow] 5/5");
}

TEST(frames_without_callers_tell_no_total)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    plant(profile, 2, "Af", 3);
    plant(profile, 2, "~g", 1);
    assert_ranks(profile, RANK_BY_FUNCTION, "f 75, g 25");
}

TEST(phases_are_ranked_and_picked_with_their_runs)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_planted();
    assert_ranks(profile, RANK_BY_LABEL, "A 60, B 28, [no label] 10, [overflow] 2");
    CLEANUP(profile_destroy) struct profile *phase = profile_of_phase(profile, "A");
    assert_ranks(phase, RANK_BY_FUNCTION, "g 67/67, f 33/100");
    CLEANUP(profile_destroy) struct profile *run = profile_of_run(phase, 3);
    ck_assert_uint_eq(profile_total(run).weight, 20);
    CLEANUP(profile_destroy) struct profile *rest = profile_of_phase(profile, PHASE_NONE);
    assert_ranks(rest, RANK_BY_FUNCTION, "m 100");
}

static void pile_plant(struct pile *pile, const char *label, const int numbers[3], double count)
{
    int stack = pile_stack(pile, PROFILE_NO_CALLER, (struct frame){label, BINARY_LABEL}, NULL);
    for (int i = 0; i < 3; i++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", numbers[i]);
        stack = pile_stack(pile, stack, (struct frame){name, "solver"}, NULL);
    }
    if (pile_add(pile, stack, (struct amount){count, count}, NULL) < 0)
        ck_abort();
}

TEST(too_many_stacks_cost_the_lightest_their_callers_and_no_share)
{
    CLEANUP(pile_destroy) struct pile *pile = pile_create();
    for (int i = 0; i < 40000; i++)
        pile_plant(pile, i % 4 ? "A" : "B", (int[]){10 + i / 200, 10 + i % 200, i % 2}, 1);
    pile_plant(pile, "B", (int[]){3, 4, 2}, 59999);
    pile_plant(pile, "B", (int[]){3, 4, 1}, 1);
    struct pile_fit fit;
    CLEANUP(profile_destroy) struct profile *profile = pile_to_profile(pile, &fit);
    ck_assert_uint_eq(profile_total(profile).samples, 100000);
    ck_assert(fit.cut_percent > 7 && fit.cut_percent < 8 && fit.nameless_percent == 0);
    assert_ranks(profile, RANK_BY_FUNCTION, "f2 60/60, f1 20/20, f0 20/20");
    assert_ranks(profile, RANK_BY_LABEL, "B 70, A 30");
    ck_assert_str_eq(profile_stack_frame(profile, 2).function, "f3");
}

TEST(too_many_functions_leave_the_heaviest_and_the_phases)
{
    CLEANUP(pile_destroy) struct pile *pile = pile_create();
    for (int i = 0; i < 20000; i++)
        pile_plant(pile, "A", (int[]){0, 1, 10 + i}, 1);
    pile_plant(pile, "B", (int[]){0, 1, 2}, 80000);
    struct pile_fit fit;
    CLEANUP(profile_destroy) struct profile *profile = pile_to_profile(pile, &fit);
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, RANK_BY_FUNCTION, 2), 0);
    ck_assert_str_eq(ranking.rows[0].frame.function, "f2");
    ck_assert_str_eq(ranking.rows[1].frame.function, FRAME_OVERFLOW);
    ck_assert_double_eq_tol(ranking.rows[1].percent, fit.nameless_percent, 1e-6);
    ck_assert(fit.nameless_percent > 3 && fit.nameless_percent < 4);
    assert_ranks(profile, RANK_BY_LABEL, "B 80, A 20");
}
