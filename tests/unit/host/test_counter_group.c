/* Group reads as the kernel spells them, through a pipe. */
#include "host/counter_group.h"
#include "tests/unit/unit.h"

/* The words are the number of members, the two times and the counts. */
#define READ_AFTER(group, delta, ...)                                                              \
    read_after((group), (delta), (uint64_t[]){__VA_ARGS__}, sizeof((uint64_t[]){__VA_ARGS__}))

static int read_after(struct counter_group *group, struct group_counts *delta,
                      const uint64_t *words, size_t bytes)
{
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    ck_assert_int_eq(write(ends[1], words, bytes), bytes);
    close(ends[1]);
    group->fds[0] = ends[0];
    int status = counter_group_read(group, delta);
    close(ends[0]);
    return status;
}

TEST(a_falling_share_of_the_pmu_leaves_the_delta_small)
{
    struct counter_group group = {.size = 1};
    struct group_counts delta;
    /* Scaled totals would fall from 4,000,000 to 1,600,008. */
    ck_assert_int_eq(READ_AFTER(&group, &delta, 1, 400, 100, 1000000), 0);
    ck_assert_int_eq(READ_AFTER(&group, &delta, 1, 800, 500, 1000005), 0);
    ck_assert(delta.counts[0] == 5 && delta.enabled_ns == 400 && delta.running_ns == 400);
}

TEST(a_count_that_goes_back_is_refused_once)
{
    struct counter_group group = {.size = 1};
    struct group_counts delta;
    ck_assert_int_eq(READ_AFTER(&group, &delta, 1, 100, 100, 1000), 0);
    ck_assert_int_eq(READ_AFTER(&group, &delta, 1, 200, 200, 999), -ERANGE);
    ck_assert_uint_eq(delta.counts[0], 0);
    ck_assert_int_eq(READ_AFTER(&group, &delta, 1, 300, 300, 1006), 0);
    ck_assert_uint_eq(delta.counts[0], 7);
}

TEST(an_empty_or_cut_read_is_an_error_and_not_a_zero)
{
    struct counter_group group = {.size = 2};
    struct group_counts delta;
    ck_assert_int_eq(read_after(&group, &delta, (uint64_t[]){0}, 0), -EIO);
    ck_assert_int_eq(READ_AFTER(&group, &delta, 2, 100, 100, 5), -EIO);
    ck_assert_int_eq(READ_AFTER(&group, &delta, 2, 100, 100, 5, 6), 0);
    ck_assert(delta.counts[0] == 5 && delta.counts[1] == 6);
}
