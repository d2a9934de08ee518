#include "profiler/wall/account.h"

#include "base/macros.h"
#include "model/waits.h"

/*
 * Time that the hypervisor or interrupts took from a running thread looks like blocked time. So a
 * thread that is never found blocked may owe no more than this many looks' worth.
 */
enum {
    MAX_LOOKS_OWED = 32
};

struct account account_open(const struct look *look, int64_t span_ns)
{
    const struct schedule *sums = &look->schedule;
    struct account account = {*sums, .opened_ns = sums->time_ns, .moved_ns = sums->time_ns};
    if (look->sight == SIGHT_BLOCKED) {
        account.blocked_ns = span_ns;
        return account;
    }
    double active_ns = (double)sums->ran_ns + (double)sums->queued_ns;
    double queued_share = active_ns > 0 ? (double)sums->queued_ns / active_ns : 1;
    account.runnable_ns = (int64_t)(queued_share * (double)span_ns);
    account.running_ns = span_ns - account.runnable_ns;
    return account;
}

bool account_fits(const struct account *account, const struct schedule *schedule)
{
    const struct schedule *last = &account->schedule;
    return schedule->turns >= last->turns && schedule->ran_ns >= last->ran_ns &&
           schedule->queued_ns >= last->queued_ns;
}

void account_advance(struct account *account, const struct look *look)
{
    const struct schedule *last = &account->schedule;
    const struct schedule *sums = &look->schedule;
    int64_t elapsed_ns = sums->time_ns - last->time_ns;
    int64_t ran_ns = sums->ran_ns - last->ran_ns;
    /* The sum takes in a whole wait when it ends, even one that began before our first look. */
    int64_t queued_ns = MIN(sums->queued_ns - last->queued_ns, sums->time_ns - account->opened_ns);
    account->running_ns += ran_ns;
    account->runnable_ns += queued_ns;
    account->blocked_ns += elapsed_ns - ran_ns - queued_ns;
    if (schedule_has_run(last, sums)) {
        account->moved_ns = sums->time_ns;
        if (look->sight == SIGHT_RUNNING)
            account->blocked_ns = MIN(account->blocked_ns, MAX_LOOKS_OWED * elapsed_ns);
    }
    account->schedule = *sums;
}

bool account_is_still(const struct account *account)
{
    int64_t now_ns = account->schedule.time_ns;
    int64_t enough_ns = MIN((now_ns - account->opened_ns) / 2, WAITS_STILL_SEC * NS_PER_SEC);
    return now_ns - account->moved_ns > enough_ns;
}
