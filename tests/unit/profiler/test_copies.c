/* Fitting the size of the stack copy to the walks. */

#include "profiler/copies.h"
#include "tests/unit/unit.h"

static uint64_t fit_after(struct copies *copies, int walks, uint64_t needed_bytes, int second)
{
    for (int i = 0; i < walks; i++)
        copies_note(copies, needed_bytes);
    return copies_fit(copies, second * NS_PER_SEC);
}

TEST(a_copy_shrinks_to_the_deepest_stack_only_after_enough_time_and_walks)
{
    struct copies few = {0};
    ck_assert_uint_eq(fit_after(&few, 10, 100, 1), COPY_UNLIMITED);
    ck_assert_uint_eq(fit_after(&few, 10, 100, 1000), COPY_UNLIMITED);
    struct copies many = {0};
    ck_assert_uint_eq(fit_after(&many, 1, 3000, 1), COPY_UNLIMITED);
    ck_assert_uint_eq(fit_after(&many, 1000, 100, 5), COPY_UNLIMITED);
    ck_assert_uint_eq(fit_after(&many, 1000, 100, 10), 5 << 10);
}

TEST(a_copy_grows_before_it_is_too_short_and_at_once_when_it_is)
{
    struct copies copies = {0};
    fit_after(&copies, 0, 0, 1);
    ck_assert_uint_eq(fit_after(&copies, 1000, 2500, 10), 4 << 10);
    ck_assert_uint_eq(fit_after(&copies, 1, 4000, 11), 6 << 10);
    ck_assert_uint_eq(fit_after(&copies, 1, COPY_UNLIMITED, 12), COPY_UNLIMITED);
    ck_assert_uint_eq(fit_after(&copies, 1000, 100, 70), COPY_UNLIMITED);
    ck_assert_uint_eq(fit_after(&copies, 1000, 100, 80), 1 << 10);
}

TEST(one_stack_that_did_not_fit_keeps_a_copy_from_shrinking)
{
    struct copies copies = {0};
    fit_after(&copies, 1, COPY_UNLIMITED, 1);
    ck_assert_uint_eq(fit_after(&copies, 1000, 100, 10), COPY_UNLIMITED);
}
