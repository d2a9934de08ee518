#include "host/rotation.h"
#include "tests/unit/unit.h"

TEST(rotation_timers_are_counted_by_cpu)
{
    unit_write_file("list",
                    "Timer List Version: v0.9\ncpu: 0\n clock 0:\nactive timers:\n"
                    " #0: <0000000012345678>, tick_sched_timer, S:01\n"
                    "cpu: 12\n #0: <0000000012345678>, perf_mux_hrtimer_handler, S:01\n"
                    " #1: <0000000012345679>, perf_mux_hrtimer_handler, S:01\n"
                    "cpu: 99999\n #0: <0000000012345678>, perf_mux_hrtimer_handler, S:01\n");
    uint8_t timers[CPU_LIMIT];
    ck_assert_int_eq(rotation_read("list", timers), 0);
    ck_assert(timers[0] == 0 && timers[12] == 2);
    ck_assert_int_eq(rotation_read("/dev/null", timers), -ENODATA);
}
