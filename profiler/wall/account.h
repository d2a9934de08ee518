/*
 * A thread's time that no stack has been charged with yet. The scheduler's sums say how much there
 * is of each kind, so a look that comes late, or misses a short wait, loses nothing. Pure
 * functions.
 */
#pragma once

#include "profiler/wall/look.h"

struct account {
    struct schedule schedule; /* at the last look */
    int64_t opened_ns;
    int64_t moved_ns; /* the last look that found that it had run */
    int64_t running_ns;
    int64_t runnable_ns;
    int64_t blocked_ns;
};

/*
 * A first look stands for `span_ns`, the time between two. That also makes up for the threads that
 * come and go unseen, and for each thread's time after its last look.
 */
struct account account_open(const struct look *look, int64_t span_ns);

/* False if the sums cannot be that thread's, so its id has gone to another. */
bool account_fits(const struct account *account, const struct schedule *schedule);

void account_advance(struct account *account, const struct look *look);

/* As model/waits.h has it. */
bool account_is_still(const struct account *account);

/* Takes all that is owed. A debt below zero, from sums that lagged, stays. */
static inline int64_t account_draw(int64_t *owed_ns)
{
    int64_t drawn_ns = *owed_ns > 0 ? *owed_ns : 0;
    *owed_ns -= drawn_ns;
    return drawn_ns;
}
