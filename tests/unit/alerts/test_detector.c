#include "alerts/detector.h"

#include <math.h>

#include "tests/unit/unit.h"

enum {
    START = 1700000000,
    DAY = 1440,
    EVENTS = DETECTOR_FOLLOWED + 1
};

/* A detector, and the minute series that it is fed. */
struct rig {
    struct detector detector;
    struct detector_settings settings;
    uint64_t seed;
    int minute;
    double noise; /* as a share of the level */
    double swing; /* likewise */
    double error;
    double wander;
    int events[EVENTS];
};

static struct rig rig_of(int seed, double noise)
{
    return (struct rig){.settings = detector_defaults(), .seed = 77 + seed, .noise = noise};
}

static double normal(uint64_t *seed)
{
    double sum = -6;
    for (int i = 0; i < 12; i++)
        sum += (double)(unit_random(seed) % 10000) / 10000;
    return sum;
}

static int64_t time_of(int minute)
{
    return START + 60 * (int64_t)minute;
}

static void feed(struct rig *rig, int count, double level)
{
    for (int i = 0; i < count; i++, rig->minute++) {
        rig->wander = 0.6 * rig->wander + 0.8 * rig->noise * normal(&rig->seed);
        double cycle = 1 + rig->swing * sin(2 * M_PI * rig->minute / DAY);
        struct point point = {time_of(rig->minute), level * cycle * (1 + rig->wander), rig->error};
        rig->events[detector_feed(&rig->detector, &rig->settings, point)]++;
    }
}

static void expect(const struct rig *rig, int opened, int recovered, int accepted)
{
    ck_assert_int_eq(rig->events[DETECTOR_OPENED], opened);
    ck_assert_int_eq(rig->events[DETECTOR_RECOVERED], recovered);
    ck_assert_int_eq(rig->events[DETECTOR_ACCEPTED], accepted);
}

TEST(too_little_data_differs_from_no_change)
{
    struct rig rig = rig_of(0, 0);
    feed(&rig, 19, 5);
    ck_assert_int_eq(detector_state(&rig.detector), DETECTOR_LEARNING);
    feed(&rig, 1, 5);
    ck_assert_int_eq(detector_state(&rig.detector), DETECTOR_STEADY);
    feed(&rig, 5, 9);
    ck_assert_int_eq(detector_state(&rig.detector), DETECTOR_SUSPECTING);
    ck_assert_double_eq(detector_usual(&rig.detector), 5);
}

TEST_LOOP(a_step_in_noise_is_found_with_its_time_and_levels, 6)
{
    struct rig rig = rig_of(_i, 0.02);
    double after = _i % 2 ? 88 : 112;
    feed(&rig, 200, 100);
    feed(&rig, 15, after);
    expect(&rig, 1, 0, 0);
    struct shift shift = detector_shift(&rig.detector);
    ck_assert_int_le(llabs(shift.time - time_of(200)), 60);
    ck_assert_double_eq_tol(shift.before, 100, 3);
    ck_assert_double_eq_tol(shift.after, after, 4);
    feed(&rig, 200, after);
    expect(&rig, 1, 0, 0);
}

TEST(a_ragged_rise_is_dated_where_it_left_the_quiet_level)
{
    struct rig rig = rig_of(0, 0.001);
    feed(&rig, 200, 100);
    rig.noise = 0.015;
    feed(&rig, 8, 115);
    rig.noise = 0.04;
    feed(&rig, 40, 150);
    expect(&rig, 1, 0, 0);
    ck_assert_int_eq(detector_shift(&rig.detector).time, time_of(200));
}

TEST_LOOP(any_level_works, 6)
{
    static const double levels[][2] = {{0, 3},  {3, 0},       {-10, -5},
                                       {-1, 1}, {1e-9, 2e-9}, {1e15, 1e300}};
    struct rig rig = rig_of(0, 0);
    feed(&rig, 20, levels[_i][0]);
    feed(&rig, 100, levels[_i][1]);
    expect(&rig, 1, 0, 0);
    ck_assert_int_eq(detector_shift(&rig.detector).time, time_of(20));
}

TEST(spikes_gaps_and_a_large_cycle_raise_nothing)
{
    struct rig rig = rig_of(0, 0.02);
    rig.swing = 0.3;
    for (int i = 0; i < 40; i++) {
        feed(&rig, 90, 100);
        feed(&rig, 1 + i % 8, i % 3 ? 250 : 20);
        feed(&rig, 20, 100);
        rig.minute += i % 10 == 9 ? 2 * DAY + 400 : i;
    }
    expect(&rig, 0, 0, 0);
}

TEST(a_step_across_a_long_gap_is_found_where_nothing_cycles)
{
    struct rig rig = rig_of(0, 0.01);
    feed(&rig, 800, 100);
    rig.minute += 3 * DAY + 500;
    feed(&rig, 15, 120);
    expect(&rig, 1, 0, 0);
}

TEST(slow_drift_is_followed)
{
    struct rig rig = rig_of(0, 0.01);
    for (int i = 0; i < 1000; i++)
        feed(&rig, 1, 100 + i / 10.0);
    expect(&rig, 0, 0, 0);
    ck_assert_double_eq_tol(detector_usual(&rig.detector), 200, 5);
}

TEST(a_daily_ramp_is_news_only_on_the_first_day)
{
    struct rig rig = rig_of(0, 0.005);
    int first_day = 0;
    for (int i = 0; i < 3 * DAY; i++) {
        double up = fmin(fmax((i % DAY - 540) / 60.0, 0), 1);
        double down = fmin(fmax((i % DAY - 1020) / 60.0, 0), 1);
        feed(&rig, 1, 100 * (1 + up - down));
        if (i == DAY)
            first_day = rig.events[DETECTOR_OPENED];
    }
    expect(&rig, first_day, 0, 0);
}

TEST(a_series_of_two_levels_raises_nothing)
{
    struct rig rig = rig_of(0, 0.01);
    for (int i = 0; i < 400; i++)
        feed(&rig, 1 + (int)(unit_random(&rig.seed) % 6), i % 2 ? 100 : 150);
    expect(&rig, 0, 0, 0);
}

TEST(a_step_within_the_known_error_is_none)
{
    struct rig rig = rig_of(0, 0);
    rig.error = 20;
    feed(&rig, 60, 100);
    feed(&rig, 60, 112);
    expect(&rig, 0, 0, 0);
    feed(&rig, 15, 200);
    expect(&rig, 1, 0, 0);
}

TEST(a_nightly_backup_is_news_once_and_again_if_it_does_not_end)
{
    struct rig rig = rig_of(0, 0.01);
    rig.settings.accept_after = DAY;
    for (int day = 0; day < 3; day++) {
        feed(&rig, DAY - 60, 100);
        feed(&rig, 60, 300);
    }
    feed(&rig, DAY - 60, 100);
    expect(&rig, 1, 1, 0);
    feed(&rig, 150, 300);
    expect(&rig, 2, 1, 0);
    ck_assert_int_eq(detector_shift(&rig.detector).time, time_of(4 * DAY - 60));
}

TEST(a_shift_worsens_eases_recovers_and_is_accepted)
{
    struct rig rig = rig_of(0, 0.01);
    rig.settings.accept_after = 100;
    feed(&rig, 60, 100);
    feed(&rig, 60, 130);
    feed(&rig, 60, 190);
    ck_assert_double_eq_tol(detector_shift(&rig.detector).after, 190, 4);
    ck_assert_double_eq_tol(detector_usual(&rig.detector), 100, 2);
    feed(&rig, 60, 130);
    expect(&rig, 1, 0, 0);
    feed(&rig, 60, 100);
    expect(&rig, 1, 1, 0);
    feed(&rig, 200, 150);
    expect(&rig, 2, 1, 1);
    ck_assert_double_eq_tol(detector_usual(&rig.detector), 150, 3);
}

TEST(an_overshoot_ends_one_shift_and_opens_another)
{
    struct rig rig = rig_of(0, 0.01);
    rig.settings.accept_after = DAY;
    feed(&rig, 60, 100);
    feed(&rig, 60, 150);
    feed(&rig, 60, 60);
    expect(&rig, 2, 1, 0);
    ck_assert_int_eq(detector_shift(&rig.detector).time, time_of(120));
    ck_assert_double_eq_tol(detector_shift(&rig.detector).before, 100, 2);
}

TEST(the_other_direction_is_only_followed)
{
    struct rig rig = rig_of(0, 0.01);
    rig.settings.direction = DIRECTION_UP;
    feed(&rig, 60, 100);
    feed(&rig, 60, 50);
    expect(&rig, 0, 0, 0);
    ck_assert_int_eq(rig.events[DETECTOR_FOLLOWED], 1);
}

TEST_LOOP(persistence_is_kept_to_the_point, 4)
{
    static const int counts[] = {1, 3, 20, 90};
    struct rig rig = rig_of(0, 0);
    rig.settings.persistence = counts[_i];
    feed(&rig, 60, 100);
    feed(&rig, counts[_i] - 1, 150);
    expect(&rig, 0, 0, 0);
    feed(&rig, 1, 150);
    expect(&rig, 1, 0, 0);
}

TEST(a_shift_must_reach_both_minimums_and_a_minor_one_must_last_longer)
{
    struct rig rig = rig_of(0, 0);
    rig.settings.min_change = 3;
    feed(&rig, 60, 10);
    feed(&rig, 60, 12);
    expect(&rig, 0, 0, 0);
    rig = rig_of(0, 0);
    feed(&rig, 60, 100);
    feed(&rig, 60, 101);
    feed(&rig, 29, 106);
    expect(&rig, 0, 0, 0);
    feed(&rig, 1, 106);
    expect(&rig, 1, 0, 0);
}

TEST(a_clock_that_goes_back_loses_nothing)
{
    struct rig rig = rig_of(0, 0.01);
    feed(&rig, 100, 100);
    feed(&rig, 5, 150);
    rig.minute -= 500;
    feed(&rig, 60, 150);
    expect(&rig, 1, 0, 0);
    ck_assert_int_le(detector_shift(&rig.detector).time, detector_shift(&rig.detector).detected_at);
}

TEST(a_detector_that_is_saved_and_read_at_every_point_acts_the_same)
{
    struct rig kept = rig_of(0, 0.02);
    kept.settings.accept_after = 80;
    struct rig saved = kept;
    static const double levels[] = {100, 150, 60, 60, 60, 90, 60};
    for (int i = 0; i < 350; i++) {
        feed(&kept, 1, levels[i / 50]);
        feed(&saved, 1, levels[i / 50]);
        ck_assert_mem_eq(kept.events, saved.events, sizeof kept.events);
        ck_assert(detector_usual(&kept.detector) == detector_usual(&saved.detector));
        CLEANUP(buffer_deinit) struct buffer bytes = {0};
        detector_encode(&saved.detector, &bytes);
        struct cursor in = cursor_over(bytes.data, bytes.size);
        saved.detector = (struct detector){0};
        ck_assert_int_eq(detector_decode(&in, &saved.detector), 0);
        ck_assert_int_eq(in.left, 0);
    }
    expect(&saved, 3, 2, 1);
}

TEST(damaged_bytes_are_refused_or_harmless)
{
    struct rig rig = rig_of(0, 0.02);
    feed(&rig, 60, 100);
    feed(&rig, 20, 150);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    detector_encode(&rig.detector, &bytes);
    int refused = 0;
    for (size_t i = 0; i < bytes.size; i++) {
        struct rig copy = rig;
        struct cursor in = cursor_over(bytes.data, i);
        ck_assert_int_eq(detector_decode(&in, &copy.detector), -EBADMSG);
        bytes.data[i] = (char)~bytes.data[i];
        in = cursor_over(bytes.data, bytes.size);
        refused += detector_decode(&in, &copy.detector) == -EBADMSG;
        bytes.data[i] = (char)~bytes.data[i];
        feed(&copy, 14, 100);
        ck_assert(isfinite(detector_usual(&copy.detector)));
    }
    ck_assert_int_gt(refused, 20);
}
