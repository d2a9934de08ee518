/* Multiplexing, starvation, hotplug and sharing, minute after minute, on the fake kernel. */
#include <stdio.h>

#include "tests/unit/counters/simulated/fake_kernel.h"
#include "tests/unit/unit.h"

/* Generic cycles are config 0 and instructions config 1, so the true IPC is 2. */
#define IPC_ONLY "presets = ipc\n"
#define MINUTE_US 60e6

static void start_on(struct rig *rig, int cpu_count, const char *text, bool should_share)
{
    fake_tree_write(cpu_count);
    unit_write_file("sys/bus/event_source/devices/cpu/type", "4");
    rig_start(rig, text, "", should_share);
}

#define assert_value(rig, name, wanted_state, wanted_number)                                       \
    do {                                                                                           \
        struct value value_ = window_get((rig)->window, name);                                     \
        ck_assert_str_eq(value_state_name(value_.state), value_state_name(wanted_state));          \
        ck_assert_double_eq_tol(value_.number, (wanted_number), 1e-4 * (wanted_number) + 1e-9);    \
    } while (0)

static double coverage_of(const struct rig *rig, const char *name)
{
    return window_get(rig->window, name).coverage;
}

static const char *twelve_events(struct buffer *text)
{
    buffer_append_text(text, "presets = {}\n");
    for (int i = 0; i < 12; i++)
        buffer_printf(text, "event e%d { spec = r%x }\n", i, 0x10 + i);
    return buffer_text(text);
}

TEST(every_cpu_adds_its_own_count)
{
    struct rig rig;
    start_on(&rig, 4, IPC_ONLY, true);
    for (int minute = 0; minute < 3; minute++) {
        rig_window(&rig, 60);
        assert_value(&rig, "cycles", VALUE_EXACT, (1 + 2 + 3 + 4) * MINUTE_US);
        assert_value(&rig, "ipc", VALUE_EXACT, 2);
    }
    ck_assert_int_eq(fake.descriptors, 2 * 4);
    rig_stop(&rig);
}

TEST(our_own_multiplexing_is_scaled_and_not_taken_for_a_rival)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct rig rig;
    start_on(&rig, 1, twelve_events(&text), true);
    for (int minute = 0; minute < 3; minute++) {
        rig_window(&rig, 60);
        assert_value(&rig, "e0", VALUE_SCALED, 0x11 * MINUTE_US);
        assert_value(&rig, "e11", VALUE_SCALED, 0x1c * MINUTE_US);
        ck_assert_double_eq_tol(coverage_of(&rig, "e11"), 0.5, 0.01);
    }
    rig_stop(&rig);
}

TEST(with_one_free_counter_the_group_is_split_and_the_ratio_withheld)
{
    struct rig rig;
    fake.cpus[0].pinned = 5;
    start_on(&rig, 1, IPC_ONLY, false);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_SCALED, MINUTE_US);
    assert_value(&rig, "instructions", VALUE_SCALED, 2 * MINUTE_US);
    assert_value(&rig, "ipc", VALUE_STARVED, 0);
    CLEANUP(json_decref) json_t *while_split = counters_status(rig.counters);
    ck_assert_double_eq(json_get_number(while_split, "split_cpus"), 1);
    fake.cpus[0].pinned = 4;
    rig_window(&rig, 60);
    assert_value(&rig, "ipc", VALUE_EXACT, 2);
    CLEANUP(json_decref) json_t *status = counters_status(rig.counters);
    ck_assert_double_eq(json_get_number(status, "split_cpus"), 0);
    rig_stop(&rig);
}

TEST(two_ratios_share_a_group_and_with_two_free_counters_each_gets_its_own)
{
    struct rig rig;
    start_on(&rig, 1, IPC_ONLY "event x { spec = r9 } derived y { formula = \"x / instructions\" }",
             false);
    ck_assert_int_eq(fake.descriptors, 3);
    fake.cpus[0].pinned = 4;
    rig_window(&rig, 60);
    ck_assert_int_eq(fake.descriptors, 4);
    assert_value(&rig, "ipc", VALUE_SCALED, 2);
    assert_value(&rig, "y", VALUE_SCALED, 5);
    rig_stop(&rig);
}

TEST(a_ratio_too_large_for_the_pmu_is_only_an_estimate)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    twelve_events(&text);
    buffer_append_text(&text, "derived r { formula = \"(e0+e1+e2+e3+e4+e5+e6) / e3\" }");
    struct rig rig;
    start_on(&rig, 1, buffer_text(&text), false);
    rig_window(&rig, 60);
    assert_value(&rig, "r", VALUE_ESTIMATED, 7);
    rig_stop(&rig);
}

TEST(starvation_is_a_gap_and_ends_by_itself)
{
    struct rig rig;
    start_on(&rig, 1, "presets = {ipc, system}", false);
    fake.cpus[0].pinned = 6;
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_STARVED, 0);
    assert_value(&rig, "page_faults", VALUE_EXACT, 3 * MINUTE_US);
    ck_assert_double_eq(counters_coverage(rig.counters), 0);
    fake.cpus[0].pinned = 0;
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, MINUTE_US);
    assert_value(&rig, "ipc", VALUE_EXACT, 2);
    rig_stop(&rig);
}

TEST(when_one_cpu_refuses_the_rest_report_and_the_coverage_shows_it)
{
    struct rig rig;
    fake.cpus[0].refusal = EINVAL;
    start_on(&rig, 4, IPC_ONLY, false);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_ESTIMATED, (2 + 3 + 4) * MINUTE_US);
    assert_value(&rig, "ipc", VALUE_ESTIMATED, 2);
    ck_assert_double_eq(coverage_of(&rig, "cycles"), 0.75);
    rig_stop(&rig);
}

TEST(with_holes_in_the_online_list_exactly_those_cpus_are_opened)
{
    struct rig rig;
    for (int cpu = 0; cpu < 16; cpu++)
        fake.cpus[cpu].is_offline = cpu % 8 >= 4;
    start_on(&rig, 16, IPC_ONLY, false);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, (1 + 2 + 3 + 4 + 9 + 10 + 11 + 12) * MINUTE_US);
    for (int cpu = 0; cpu < 16; cpu++)
        ck_assert_int_eq(fake.cpus[cpu].calls == 0, fake.cpus[cpu].is_offline);
    rig_stop(&rig);
}

TEST(a_counter_whose_times_stand_still_is_missing_and_not_idle)
{
    struct rig rig;
    start_on(&rig, 1, IPC_ONLY, false);
    rig_window(&rig, 60);
    fake_set_online(0, false, 1);
    fake_set_online(0, true, 1);
    rig_window(&rig, 60);
    ck_assert(!value_is_present(window_get(rig.window, "cycles")));
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, MINUTE_US);
    rig_stop(&rig);
}

TEST(a_cpu_that_leaves_and_returns_makes_no_spike)
{
    struct rig rig;
    fake.cpus[0].is_offline = true;
    start_on(&rig, 3, IPC_ONLY, false);
    rig_run(&rig, 30);
    fake_set_online(2, false, 3);
    rig_window(&rig, 30);
    assert_value(&rig, "cycles", VALUE_EXACT, (2 + 3 * 0.5) * MINUTE_US);
    ck_assert_int_eq(fake.descriptors, 2);
    fake_set_online(2, true, 3);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_ESTIMATED, (2 + 3 * 59 / 60.0) * MINUTE_US);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, 5 * MINUTE_US);
    rig_stop(&rig);
}

TEST(a_cpu_that_bounces_between_two_looks_is_reopened)
{
    struct rig rig;
    start_on(&rig, 2, IPC_ONLY, false);
    rig_run(&rig, 30);
    fake_set_online(1, false, 2);
    fake_set_online(1, true, 2);
    rig_window(&rig, 30);
    assert_value(&rig, "cycles", VALUE_ESTIMATED, (1 + 2 * 0.5) * MINUTE_US);
    ck_assert_double_eq(coverage_of(&rig, "cycles"), 0.75);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, 3 * MINUTE_US);
    rig_stop(&rig);
}

TEST(an_uncore_event_follows_its_mask_and_never_counts_twice)
{
    unit_write_file("sys/bus/event_source/devices/box_0/type", "20");
    unit_write_file("sys/bus/event_source/devices/box_0/cpumask", "1");
    struct rig rig;
    start_on(&rig, 3, "presets = {} event x { spec = \"box/config=0/\" }", false);
    rig_run(&rig, 30);
    unit_write_file("sys/bus/event_source/devices/box_0/cpumask", "2");
    fake.cpus[1].is_offline = true; /* its descriptors live on, as the kernel moves them */
    fake_tree_write(3);
    rig_window(&rig, 30);
    assert_value(&rig, "x", VALUE_EXACT, (2 * 31 + 3 * 29) * 1e6);
    ck_assert_int_eq(fake.descriptors, 1);
    rig_stop(&rig);
}

TEST(a_counter_that_sticks_when_full_is_renewed_long_before)
{
    unit_write_file("sys/bus/event_source/devices/box_0/type", "20");
    unit_write_file("sys/bus/event_source/devices/box_0/cpumask", "0");
    fake.ceiling = (uint64_t)(24 * 60 * MINUTE_US);
    struct rig rig;
    start_on(&rig, 1, "presets = {} event x { spec = \"box/config=0/\" }", false);
    for (int hour = 0; hour < 72; hour++) {
        fake_time_pass(3600 * NS_PER_SEC);
        rig_window(&rig, 0);
        assert_value(&rig, "x", VALUE_EXACT, 60 * MINUTE_US);
    }
    rig_stop(&rig);
}

TEST(a_counter_that_was_overwritten_is_left_out_and_makes_no_spike)
{
    struct rig rig;
    start_on(&rig, 2, IPC_ONLY, false);
    rig_window(&rig, 60);
    fake.cpus[1].jump = UINT64_C(1) << 47;
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_ESTIMATED, MINUTE_US);
    assert_value(&rig, "ipc", VALUE_ESTIMATED, 2);
    fake.cpus[0].jump = fake.cpus[1].jump = UINT64_C(1) << 47;
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_UNAVAILABLE, 0);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, 3 * MINUTE_US);
    rig_stop(&rig);
}

TEST(energy_may_count_faster_than_any_event)
{
    unit_write_file("sys/bus/event_source/devices/power/type", "20");
    unit_write_file("sys/bus/event_source/devices/power/cpumask", "0");
    struct rig rig;
    start_on(&rig, 1, "presets = {} event x { spec = \"power/config=0/\" }", false);
    rig_window(&rig, 60);
    fake.cpus[0].jump = UINT64_C(500) * 60 << 32; /* a minute at 500 W */
    rig_window(&rig, 60);
    assert_value(&rig, "x", VALUE_EXACT, 500.0 * 60 * 0x1p32);
    rig_stop(&rig);
}

TEST(an_event_that_never_counts_is_told_from_one_that_may_rest)
{
    fake.silent_config = 0x10;
    struct rig rig;
    start_on(&rig, 1,
             "presets = {} event mute { spec = r10 } derived twice { formula = \"2 * mute\" }\n"
             "event rare { spec = \"r10:u\" zero_is_normal = true }",
             false);
    rig_window(&rig, 60);
    assert_value(&rig, "mute", VALUE_NOT_COUNTING, 0);
    assert_value(&rig, "twice", VALUE_NOT_COUNTING, 0);
    assert_value(&rig, "rare", VALUE_EXACT, 0);
    rig_stop(&rig);
}

TEST(an_event_that_never_counts_is_not_believed_while_it_takes_turns)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    fake.silent_config = 0x10;
    struct rig rig;
    start_on(&rig, 1, twelve_events(&text), false);
    rig_window(&rig, 60);
    assert_value(&rig, "e0", VALUE_NOT_COUNTING, 0);
    rig_stop(&rig);
}

TEST(an_excluded_cpu_is_never_touched)
{
    fake_tree_write(4);
    struct rig rig;
    rig_start(&rig, "presets = {system, ipc}", "0,2", true);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, (2 + 4) * MINUTE_US);
    ck_assert_int_eq(fake.cpus[0].calls + fake.cpus[2].calls, 0);
    rig_stop(&rig);
}

TEST(a_quiet_cpu_is_read_once_a_window_for_each_group)
{
    struct rig rig;
    start_on(&rig, 512, "presets = {system, ipc}", true);
    rig_window(&rig, 60);
    int before = fake.cpus[511].calls;
    rig_window(&rig, 60);
    ck_assert_int_eq(fake.cpus[511].calls - before, 2);
    ck_assert_int_eq(fake.descriptors, 512 * (4 + 2));
    rig_stop(&rig);
}

TEST(hybrid_cores_each_count_and_an_event_of_one_kind_is_partial)
{
    fake_tree_write(4);
    unit_write_file("sys/bus/event_source/devices/cpu_core/type", "4");
    unit_write_file("sys/bus/event_source/devices/cpu_core/cpus", "0");
    unit_write_file("sys/bus/event_source/devices/cpu_atom/type", "10");
    unit_write_file("sys/bus/event_source/devices/cpu_atom/cpus", "1-3");
    struct rig rig;
    rig_start(&rig,
              IPC_ONLY "event big { spec = \"cpu_core/config=9/\" }\n"
                       "derived share { formula = \"big / cycles\" }",
              "", false);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_EXACT, 10 * MINUTE_US);
    assert_value(&rig, "big", VALUE_ESTIMATED, 10 * MINUTE_US);
    assert_value(&rig, "share", VALUE_ESTIMATED, 10);
    ck_assert_double_eq(coverage_of(&rig, "big"), 0.25);
    rig_stop(&rig);
}

TEST_LOOP(a_rival_gets_the_counters_and_we_return_when_it_leaves, 2)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct rig rig;
    start_on(&rig, 2, _i ? twelve_events(&text) : IPC_ONLY "event e0 { spec = r10 }", true);
    rig_window(&rig, 60);
    double alone = coverage_of(&rig, "e0");
    fake.cpus[1].task_rival = 6;
    rig_window(&rig, 60);
    fake.cpus[1].rival_ns = 0;
    rig_window(&rig, 60);
    ck_assert_double_gt((double)fake.cpus[1].rival_ns / 60e9, 0.95);
    assert_value(&rig, "e0", VALUE_SCALED, 0x11 * 3 * MINUTE_US);
    ck_assert_double_lt(coverage_of(&rig, "e0"), 0.05);
    fake.cpus[1].task_rival = 0;
    rig_window(&rig, 60);
    rig_window(&rig, 60);
    ck_assert_double_eq_tol(coverage_of(&rig, "e0"), alone, 0.005);
    rig_stop(&rig);
}

TEST(where_the_timers_are_hidden_our_own_waiting_shows_a_rival)
{
    struct rig rig;
    fake.hides_timers = true;
    fake.cpus[0].pinned = 4;
    start_on(&rig, 1, IPC_ONLY "event e0 { spec = r10 }", true);
    rig_window(&rig, 60);
    ck_assert(counters_are_backed_off(rig.counters));
    fake.cpus[0].pinned = 0;
    rig_window(&rig, 60);
    ck_assert(!counters_are_backed_off(rig.counters));
    rig_stop(&rig);
}

TEST(a_tool_that_fits_beside_us_is_no_rival)
{
    struct rig rig;
    fake.cpus[0].task_rival = 3;
    fake.cpus[0].pinned = 1;
    start_on(&rig, 1, IPC_ONLY, true);
    rig_window(&rig, 60);
    assert_value(&rig, "ipc", VALUE_EXACT, 2);
    rig_stop(&rig);
}

TEST(our_own_uncore_events_taking_turns_are_no_rival_after_a_pause)
{
    unit_write_file("sys/bus/event_source/devices/box_0/type", "20");
    unit_write_file("sys/bus/event_source/devices/box_0/cpumask", "0");
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, IPC_ONLY);
    for (int i = 0; i < 2 * FAKE_BOX_COUNTERS; i++)
        buffer_printf(&text, "event ch%d { spec = \"box/config=%d/\" }\n", i, i);
    struct rig rig;
    start_on(&rig, 1, buffer_text(&text), true);
    counters_pause(rig.counters, true);
    rig_window(&rig, 60);
    counters_pause(rig.counters, false);
    rig_window(&rig, 60);
    assert_value(&rig, "ch0", VALUE_SCALED, MINUTE_US);
    assert_value(&rig, "cycles", VALUE_EXACT, MINUTE_US);
    rig_stop(&rig);
}

TEST(a_group_that_cannot_run_after_a_pause_is_split_at_once)
{
    struct rig rig;
    start_on(&rig, 1, IPC_ONLY, false);
    counters_pause(rig.counters, true);
    rig_window(&rig, 60);
    fake.cpus[0].pinned = 5;
    counters_pause(rig.counters, false);
    rig_window(&rig, 60);
    assert_value(&rig, "cycles", VALUE_SCALED, MINUTE_US);
    rig_stop(&rig);
}

TEST(a_pause_closes_the_hardware_events_and_is_never_a_low_count)
{
    struct rig rig;
    start_on(&rig, 1, "presets = {system, ipc}", true);
    rig_run(&rig, 20);
    counters_pause(rig.counters, true);
    ck_assert_int_eq(fake.descriptors, 4);
    rig_window(&rig, 40);
    assert_value(&rig, "cycles", VALUE_PAUSED, 0);
    assert_value(&rig, "page_faults", VALUE_EXACT, 3 * MINUTE_US);
    rig_run(&rig, 15);
    counters_pause(rig.counters, false);
    rig_window(&rig, 45);
    assert_value(&rig, "cycles", VALUE_SCALED, MINUTE_US);
    ck_assert_double_eq(coverage_of(&rig, "cycles"), 0.75);
    rig_stop(&rig);
}

TEST(a_peek_shows_the_open_window_and_leaves_it_whole)
{
    struct rig rig;
    start_on(&rig, 1, IPC_ONLY, true);
    rig_run(&rig, 20);
    CLEANUP(window_release) struct window *open = window_create(rig.catalogue);
    open->seconds = 20;
    struct counts counts;
    ck_assert_int_eq(counters_peek(rig.counters, open, &counts), 0);
    ck_assert_double_eq_tol(window_get(open, "cycles").number, MINUTE_US / 3, 1e4);
    rig_window(&rig, 40);
    assert_value(&rig, "cycles", VALUE_EXACT, MINUTE_US);
    rig_stop(&rig);
}

static void on_watched_open(const struct group_notice *group, void *open_count)
{
    ck_assert_int_eq(group->size, 2);
    ck_assert_int_eq(group->events[0] + group->events[1], 1);
    (*(int *)open_count)++;
}

static void on_watched_close(int cpu UNUSED, int leader_fd UNUSED, void *open_count)
{
    (*(int *)open_count)--;
}

TEST(a_watcher_hears_of_each_group_that_opens_and_closes)
{
    struct rig rig;
    start_on(&rig, 4, IPC_ONLY, true);
    int open_count = 0;
    struct group_watcher watcher = {on_watched_open, on_watched_close, &open_count};
    counters_watch(rig.counters, &watcher);
    ck_assert_int_eq(open_count, 4);
    counters_pause(rig.counters, true);
    ck_assert_int_eq(open_count, 0);
    counters_pause(rig.counters, false);
    fake_set_online(3, false, 4);
    rig_window(&rig, 60);
    ck_assert_int_eq(open_count, 3);
    rig_stop(&rig);
    ck_assert_int_eq(open_count, 0);
}
