#include "host/busy.h"
#include "tests/unit/unit.h"

static uint64_t feed(struct busy_meter *meter, const char *cpu_list, const char *stat)
{
    struct cpu_set cpus;
    uint64_t ticks;
    ck_assert_int_eq(cpu_set_parse(cpu_list, &cpus, NULL), 0);
    ck_assert_int_eq(busy_meter_feed(meter, stat, &cpus, &ticks), 0);
    return ticks;
}

TEST(busy_time_leaves_out_idling_waiting_stealing_and_other_cpus)
{
    struct busy_meter meter = {0};
    feed(&meter, "0", "cpu  9 9 9\ncpu0 0 0 0 0 0 0 0 0 0 0\ncpu1 0 0 0 0 0 0 0 0 0 0\n");
    ck_assert_uint_eq(feed(&meter, "0", "cpu  9\ncpu0 1 2 4 8 16 32 64 128 1 0\ncpu1 500 0 0\n"),
                      1 + 2 + 4 + 32 + 64);
    busy_meter_deinit(&meter);
}

TEST(a_cpu_that_comes_and_goes_leaves_no_spike)
{
    struct busy_meter meter = {0};
    feed(&meter, "0-9", "cpu  0\ncpu0 100 0 0 0 0 0 0\n");
    ck_assert_uint_eq(feed(&meter, "0-9", "cpu  0\ncpu0 101 0 0 0 0 0 0\ncpu7 900 0 0 0 0 0 0\n"),
                      1);
    ck_assert_uint_eq(feed(&meter, "0-9", "cpu  0\ncpu0 102 0 0 0 0 0 0\n"), 1);
    ck_assert_uint_eq(feed(&meter, "0-9", "cpu  0\ncpu0 103 0 0 0 0 0 0\ncpu7 905 0 0 0 0 0 0\n"),
                      6);
    busy_meter_deinit(&meter);
}

TEST(stolen_time_is_that_of_all_cpus)
{
    struct busy_meter meter = {0};
    feed(&meter, "0", "cpu  1 2 3 4 5 6 7 250 9 10\ncpu0 0 0 0 0 0 0 0 50 0 0\n");
    ck_assert_double_eq(busy_meter_stolen_seconds(&meter), 2.5);
    busy_meter_deinit(&meter);
}
