#include "host/clock.h"

#include <errno.h>
#include <limits.h>
#include <time.h>

#include "base/macros.h"

static int64_t clock_read_ns(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return now.tv_sec * NS_PER_SEC + now.tv_nsec;
}

int64_t clock_monotonic_ns(void)
{
    return clock_read_ns(CLOCK_MONOTONIC);
}

int64_t clock_wall_ns(void)
{
    return clock_read_ns(CLOCK_REALTIME);
}

double clock_epoch_of(int64_t monotonic_ns)
{
    return (double)(clock_wall_ns() - (clock_monotonic_ns() - monotonic_ns)) / NS_PER_SEC;
}

void clock_sleep(int64_t duration_ns)
{
    struct timespec left = {duration_ns / NS_PER_SEC, duration_ns % NS_PER_SEC};
    while (nanosleep(&left, &left) < 0 && errno == EINTR)
        continue;
}

int clock_ms_until(int64_t deadline_ns)
{
    int64_t left_ns = deadline_ns - clock_monotonic_ns();
    return left_ns <= 0 ? 0 : (int)MIN((left_ns - 1) / NS_PER_MS + 1, INT_MAX);
}

struct timeval clock_timeval(int64_t duration_ns)
{
    int64_t us = (MAX(duration_ns, 0) + NS_PER_US - 1) / NS_PER_US;
    return (struct timeval){us / 1000000, us % 1000000};
}
