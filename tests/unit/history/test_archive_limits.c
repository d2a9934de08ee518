/* The bounds on what waits for the disk, and on what users may ask. */
#include <stdio.h>

#include "history/archive.h"
#include "history/archive_allowance.h"
#include "model/backlog.h"
#include "tests/unit/unit.h"

#define START_NS (1000 * NS_PER_SEC)

static int admitted_of(struct allowance *allowance, uid_t uid, int tries, int64_t now_ns)
{
    int admitted = 0;
    for (int i = 0; i < tries; i++)
        admitted += allowance_admit(allowance, uid, now_ns);
    return admitted;
}

TEST(a_user_gets_a_burst_and_then_a_rate)
{
    struct allowance allowance = {0};
    ck_assert_int_eq(admitted_of(&allowance, 7, 1000, START_NS), 100);
    ck_assert_int_eq(admitted_of(&allowance, 8, 1000, START_NS), 100);
    ck_assert_int_eq(admitted_of(&allowance, 7, 1000, START_NS + NS_PER_SEC), 20);
    ck_assert_int_eq(admitted_of(&allowance, 7, 1000, START_NS + 3600 * NS_PER_SEC), 100);
}

/* Users who ask costly questions as fast as they may, for ten minutes. */
TEST_LOOP(costly_questions_get_a_share_of_a_cpu, 2)
{
    uid_t users = _i ? 50 : 1;
    struct allowance allowance = {0};
    int64_t cost_ns = 200 * NS_PER_MS;
    int answers = 0;
    for (int turn = 0; turn < 3000; turn++) {
        int64_t now_ns = START_NS + turn * cost_ns;
        if (allowance_admit(&allowance, turn % users, now_ns)) {
            allowance_charge(&allowance, turn % users, cost_ns, now_ns + cost_ns);
            answers++;
        }
    }
    ck_assert_double_eq_tol(answers / 3000.0, _i ? 0.25 : 0.10, 0.01);
}

TEST(a_full_table_forgives_no_debt)
{
    struct allowance allowance = {0};
    for (uid_t uid = 0; uid < ALLOWANCE_MAX_USERS; uid++)
        ck_assert_int_eq(admitted_of(&allowance, uid, 200, START_NS), 100);
    ck_assert(!allowance_admit(&allowance, 5000, START_NS));
    ck_assert(!allowance_admit(&allowance, 0, START_NS));
    ck_assert(allowance_admit(&allowance, 5000, START_NS + 5 * NS_PER_SEC));
}

static size_t push(struct backlog *backlog, int64_t start, int functions)
{
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    window->start = start;
    window->profile = functions ? profile_create() : NULL;
    for (int i = 0; i < functions; i++) {
        char name[200];
        snprintf(name, sizeof name, "%0199d", i);
        int stack = profile_stack(window->profile, PROFILE_NO_CALLER, (struct frame){name, "a"});
        profile_add(window->profile, stack, (struct tally){1, 1});
    }
    return backlog_push(backlog, window);
}

TEST(the_backlog_counts_the_bytes_of_findings)
{
    static struct backlog backlog;
    backlog_init(&backlog, ARCHIVE_QUEUE_WINDOWS, 4 << 20);
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    for (int i = 0; i < FINDINGS_MAX_OPEN; i++)
        window_add_finding(window, &(struct finding){0});
    backlog_push(&backlog, window);
    ck_assert_uint_gt(backlog.bytes, FINDINGS_MAX_OPEN * sizeof(struct finding));
    backlog_deinit(&backlog);
}

TEST(the_backlog_keeps_its_first_window_and_the_newest)
{
    static struct backlog backlog;
    backlog_init(&backlog, ARCHIVE_QUEUE_WINDOWS, 4 << 20);
    size_t dropped = 0;
    for (int i = 1; i <= 1000; i++) {
        dropped += push(&backlog, i, 0);
        ck_assert_int_eq(backlog_is_crowded(&backlog), i > ARCHIVE_QUEUE_WINDOWS);
    }
    ck_assert_int_eq(dropped, 1000 - BACKLOG_ROOM);
    ck_assert_int_eq(backlog.windows[0]->start, 1);
    for (size_t i = 1; i < backlog.count; i++)
        ck_assert_int_eq(backlog.windows[i]->start, dropped + 1 + i);
    backlog_deinit(&backlog);
}

size_t heap_in_use(void) __asm__("__sanitizer_get_current_allocated_bytes");

TEST_LOOP(the_backlog_is_bounded_in_real_bytes, 2)
{
    static struct backlog backlog;
    backlog_init(&backlog, ARCHIVE_QUEUE_WINDOWS, 4 << 20);
    size_t before = heap_in_use();
    while (push(&backlog, 1, _i ? 700 : 40) == 0)
        continue;
    ck_assert(backlog_is_crowded(&backlog));
    ck_assert_double_eq_tol((double)(heap_in_use() - before), 5 << 20, 0.3 * (5 << 20));
    backlog_deinit(&backlog);
    ck_assert_int_eq(backlog.bytes, 0);
}
