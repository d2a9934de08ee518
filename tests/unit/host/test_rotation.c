#include <fcntl.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/clock.h"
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
    struct rotation_reader reader = {.path = "list", .patience_ns = 10 * NS_PER_SEC};
    ck_assert_int_eq(rotation_read(&reader, timers), 0);
    ck_assert(timers[0] == 0 && timers[12] == 2);
    TEXT_COPY(reader.path, "/dev/null");
    ck_assert_int_eq(rotation_read(&reader, timers), -ENODATA);
}

TEST(a_slow_list_is_not_waited_for_and_a_costly_one_is_left_alone)
{
    ck_assert_int_eq(mkfifo("list", 0600), 0);
    uint8_t timers[CPU_LIMIT];
    struct rotation_reader reader = {.path = "list", .patience_ns = 1};
    ck_assert_int_eq(rotation_read(&reader, timers), -EBUSY);
    const struct survey *first = reader.unfinished;
    ck_assert_int_eq(rotation_read(&reader, timers), -EBUSY);
    ck_assert_ptr_eq(reader.unfinished, first);

    /* Enough to cost milliseconds, so that the rest lasts for seconds. */
    static const char block[1 << 16];
    int fd = open("list", O_WRONLY | O_CLOEXEC);
    for (int i = 0; i < 1000; i++)
        ck_assert_int_eq(write(fd, block, sizeof block), sizeof block);
    close(fd);
    while (reader.rests_until_ns == 0) {
        ck_assert_int_eq(rotation_read(&reader, timers), -EBUSY);
        clock_sleep(NS_PER_MS);
    }
    ck_assert_ptr_null(reader.unfinished);
    ck_assert_str_ne(reader.slow.message, "");
    rotation_reader_deinit(&reader);
}
