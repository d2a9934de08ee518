#include "agent/watchdog.h"
#include "host/notify.h"
#include "tests/unit/unit.h"

static void feed(int fd, bool is_healthy)
{
    struct notifier notifier = notifier_for_keeper(fd, WATCHDOG_NS);
    notifier_ready(&notifier, "this is no sign of life");
    notifier_tick(&notifier, is_healthy);
}

/* The second at which it gives the agent up, or 0. */
static int64_t look_each_second(struct watchdog *watchdog, int64_t from, int64_t to)
{
    for (int64_t second = from; second < to; second++)
        if (watchdog_look(watchdog, second * NS_PER_SEC))
            return second;
    return 0;
}

TEST(an_agent_is_given_up_a_minute_after_its_last_sign_of_health)
{
    CLEANUP(watchdog_close) struct watchdog watchdog;
    CLEANUP(close) int fd = watchdog_open(&watchdog, 0, NULL);
    for (int64_t second = 0; second < 600; second += 20) {
        feed(fd, true);
        ck_assert_int_eq(look_each_second(&watchdog, second, second + 20), 0);
    }
    feed(fd, false);
    int64_t silence = look_each_second(&watchdog, 600, 900) - 580;
    ck_assert(silence >= 60 && silence <= 75);
}

TEST(an_agent_that_was_stopped_with_its_keeper_gets_time_to_go_on)
{
    CLEANUP(watchdog_close) struct watchdog watchdog;
    CLEANUP(close) int fd = watchdog_open(&watchdog, 0, NULL);
    ck_assert_int_eq(look_each_second(&watchdog, 0, 16), 0);
    ck_assert_int_eq(look_each_second(&watchdog, 86400, 86420), 0);
    feed(fd, true);
    ck_assert_int_eq(look_each_second(&watchdog, 86420, 86480), 0);
}
