#include "agent/governor.h"
#include "base/hash.h"
#include "profiler/options.h"
#include "tests/unit/unit.h"

/* A node on which the profilers cost `fixed_pct`, and `full_pct` more at the full rate. */
struct load {
    double agent_pct;
    double fixed_pct;
    double full_pct;
    double noise; /* each window is off by up to this share */
};

struct trial {
    struct governor governor;
    double window_seconds;
    uint64_t dice;
    int falls;
    int rises;
};

static double roll(struct trial *trial)
{
    return (double)(hash_mix(++trial->dice) >> 11) / 0x1p53;
}

static struct trial trial_of(double budget_pct, uint64_t top_rate, double window_seconds)
{
    return (struct trial){governor_start((struct governor_limits){budget_pct, top_rate}),
                          .window_seconds = window_seconds};
}

static double sampling_pct(const struct trial *trial, struct load load)
{
    double pace = (double)trial->governor.rate / (double)trial->governor.limits.top_rate;
    return load.fixed_pct + load.full_pct * pace;
}

static void run(struct trial *trial, struct load load, int windows)
{
    for (int i = 0; i < windows; i++) {
        uint64_t before = trial->governor.rate;
        double scale = trial->window_seconds / 100 * (1 + load.noise * (2 * roll(trial) - 1));
        trial->governor = governor_step(
            trial->governor, (struct spending){trial->window_seconds, scale * load.agent_pct,
                                               scale * sampling_pct(trial, load)});
        trial->falls += trial->governor.rate < before;
        trial->rises += trial->governor.rate > before;
        if (trial->governor.rate < 1 || trial->governor.rate > trial->governor.limits.top_rate)
            ck_abort_msg("the rate is out of bounds");
    }
}

static const struct load light = {0.1, 0.1, 0.2, 0};
static const struct load heavy = {0.1, 0.1, 3, 0};

TEST(any_steady_load_comes_to_rest_within_the_budget_and_then_recovers)
{
    static const uint64_t rates[] = {19, 99, 1000, 10000};
    for (uint64_t seed = 0; seed < 200; seed++) {
        struct trial trial = trial_of(1, rates[seed % 4], seed % 3 ? 60 : 1);
        trial.dice = seed << 32;
        struct load load = {0.2 * roll(&trial), 0.2 * roll(&trial), 1.3 + 4 * roll(&trial), 0.1};
        run(&trial, load, 100);
        double cost_pct = load.agent_pct + sampling_pct(&trial, load);
        ck_assert_msg(cost_pct > 0.4 && cost_pct < 1, "seed %d: %f", (int)seed, cost_pct);
        run(&trial, load, 400);
        /* Noise can make a fall too deep. A fall after a rise would have doubled the patience. */
        ck_assert_msg(trial.falls <= 3 && trial.rises <= 1 && trial.governor.patience == 3,
                      "seed %d", (int)seed);
        run(&trial, light, 100);
        ck_assert_uint_eq(trial.governor.rate, rates[seed % 4]);
    }
}

TEST(a_load_that_is_mostly_not_sampling_gets_the_full_rate_back)
{
    struct trial trial = trial_of(2, 19, 60);
    run(&trial, (struct load){1, 3, 0.2, 0.1}, 10);
    ck_assert_uint_eq(trial.governor.rate, 1);
    int falls = trial.falls;
    run(&trial, (struct load){0.35, 0.7, 0.1, 0.05}, 60);
    ck_assert_uint_eq(trial.governor.rate, 19);
    ck_assert_int_eq(trial.falls, falls);
}

TEST(the_start_and_lone_dear_windows_change_nothing)
{
    struct trial trial = trial_of(1, 19, 60);
    run(&trial, (struct load){50, 50, 0, 0}, 2);
    for (int i = 0; i < 10; i++) {
        run(&trial, light, 2);
        run(&trial, (struct load){0, 50, 0, 0}, 1);
    }
    ck_assert_int_eq(trial.falls, 0);
    run(&trial, light, 1);
    run(&trial, heavy, 1);
    ck_assert_uint_eq(trial.governor.rate, 3);
}

TEST(short_windows_are_pooled)
{
    struct trial trial = trial_of(1, 999, 1);
    run(&trial, heavy, 14);
    ck_assert_int_eq(trial.falls, 0);
    run(&trial, heavy, 1);
    ck_assert_int_eq(trial.falls, 1);
}

TEST(a_load_that_comes_and_goes_is_not_followed_for_long)
{
    struct trial trial = trial_of(1, 19, 60);
    for (int i = 0; i < 100; i++) {
        run(&trial, heavy, 5);
        run(&trial, light, 8);
    }
    ck_assert_int_le(trial.rises, 4);
    ck_assert_uint_lt(trial.governor.rate, 19);
    run(&trial, light, 200);
    ck_assert_uint_eq(trial.governor.rate, 19);
    ck_assert_int_eq(trial.governor.patience, 3);
}

TEST(a_cost_that_sampling_does_not_cause_is_told_and_keeps_the_profile)
{
    struct trial trial = trial_of(1, 19, 60);
    run(&trial, (struct load){3, 0.02, 0.03, 0}, 10);
    ck_assert(trial.governor.is_stuck && trial.governor.rate == 19);
    run(&trial, (struct load){3, 0.5, 1, 0}, 10);
    ck_assert(trial.governor.is_stuck && trial.governor.rate == 1);
    run(&trial, light, 20);
    ck_assert(!trial.governor.is_stuck && trial.governor.rate == 19);
}

TEST(without_a_budget_the_rate_stays)
{
    struct trial trial = trial_of(0, 19, 60);
    run(&trial, heavy, 20);
    ck_assert_int_eq(trial.falls, 0);
}

TEST(a_pace_slows_frequencies_periods_and_looks)
{
    struct profiler_options clock = {.frequency_hz = 19};
    ck_assert_uint_eq(profiler_options_slowed(clock, 7.0 / 19).frequency_hz, 7);
    clock.period = 1000;
    ck_assert_uint_eq(profiler_options_slowed(clock, 0.25).period, 4000);
    struct profiler_options wall = {.frequency_hz = 3, .threads_per_tick = 60};
    wall = profiler_options_slowed(wall, 0.1);
    ck_assert(wall.frequency_hz == 1 && wall.threads_per_tick == 18);
}
