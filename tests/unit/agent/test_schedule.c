#include "agent/schedule.h"
#include "tests/unit/unit.h"

#define SEC NS_PER_SEC
#define MINUTE (60 * NS_PER_SEC)

TEST(windows_end_on_multiples_and_are_never_tiny)
{
    ck_assert_int_eq(schedule_end_ns(600 * SEC + 1, MINUTE), 660 * SEC);
    ck_assert_int_eq(schedule_end_ns(654 * SEC, MINUTE), 660 * SEC);
    ck_assert_int_eq(schedule_end_ns(656 * SEC, MINUTE), 720 * SEC);
    ck_assert_int_eq(schedule_end_ns(600 * SEC + 900 * NS_PER_MS, SEC), 602 * SEC);
}

TEST(a_rest_ends_on_a_second_and_never_after_the_window)
{
    ck_assert_int_eq(schedule_rest_delay_ns(600 * SEC + 7, 660 * SEC), 5 * SEC - 7);
    ck_assert_int_eq(schedule_rest_delay_ns(657 * SEC + 7, 660 * SEC), 3 * SEC - 7);
    ck_assert_int_eq(schedule_rest_delay_ns(660 * SEC - 7, 660 * SEC), 7);
    /* A window that could not be closed is tried again each second. */
    ck_assert_int_eq(schedule_rest_delay_ns(660 * SEC + 7, 660 * SEC), SEC - 7);
}

TEST(a_year_of_late_wakings_skips_no_window)
{
    uint64_t seed = 5;
    int64_t end_ns = 1766631600 * SEC;
    int skipped = 0;
    for (int window = 0; window < 366 * 1440; window++) {
        int64_t woke_ns = end_ns + (int64_t)(unit_random(&seed) % (3 * SEC));
        int64_t next_ns = schedule_correct_ns(schedule_end_ns(woke_ns, MINUTE), woke_ns, 0, MINUTE);
        skipped += next_ns != end_ns + MINUTE;
        end_ns = next_ns;
    }
    ck_assert_int_eq(skipped, 0);
}

TEST(a_clock_that_is_set_back_does_not_stall_the_window)
{
    ck_assert_int_eq(schedule_correct_ns(7200 * SEC, 3610 * SEC, 20 * SEC, MINUTE), 3650 * SEC);
    ck_assert_int_eq(schedule_correct_ns(7200 * SEC, 7140 * SEC, 59 * SEC, MINUTE), 7141 * SEC);
    ck_assert_int_eq(schedule_correct_ns(7200 * SEC, 7198 * SEC, SEC, SEC), 7198 * SEC);
    ck_assert_int_eq(schedule_correct_ns(7200 * SEC, 7156 * SEC, 20 * SEC, MINUTE), 7200 * SEC);
}
