#include "counters/total.h"
#include "tests/unit/unit.h"

static struct value sum_of(struct share first, struct share second)
{
    struct total total = {0};
    total_add(&total, first);
    total_add(&total, second);
    return total_value(&total);
}

TEST(each_cpu_is_scaled_by_its_own_times)
{
    /* Scaling the sum by the summed times would give 2020. */
    struct value value = sum_of((struct share){1000, 25, 100, 0, VALUE_STARVED},
                                (struct share){10, 75, 100, 0, VALUE_STARVED});
    ck_assert_int_eq(value.state, VALUE_SCALED);
    ck_assert_double_eq_tol(value.number, 4000 + 10 / 0.75, 1e-9);
    ck_assert_double_eq(value.coverage, 0.5);
}

TEST(idle_is_an_exact_zero)
{
    struct share idle = {0, 100, 100, 0, VALUE_STARVED};
    struct value value = sum_of(idle, idle);
    ck_assert(value.state == VALUE_EXACT && value.number == 0 && value.coverage == 1);
}

TEST(a_counter_that_never_ran_is_missing)
{
    struct share starved = {0, 0, 100, 0, VALUE_STARVED};
    ck_assert_int_eq(sum_of(starved, starved).state, VALUE_STARVED);
    ck_assert_int_eq(total_value(&(struct total){0}).state, VALUE_OFFLINE);
}

TEST(one_starved_cpu_shows_in_the_coverage_and_is_not_made_up)
{
    struct value value = sum_of((struct share){700, 100, 100, 0, VALUE_STARVED},
                                (struct share){0, 0, 100, 0, VALUE_STARVED});
    ck_assert(value.state == VALUE_ESTIMATED && value.number == 700 && value.coverage == 0.5);
}

TEST(scaling_a_day_of_cycles_does_not_overflow)
{
    struct share day = {2e14, 4.32e13, 8.64e13, 0, VALUE_STARVED};
    ck_assert_double_eq(sum_of(day, day).number, 8e14);
}
