/* The clocks. Wall time only labels windows; every length is measured on the monotonic clock. */
#pragma once

#include <stdint.h>
#include <sys/time.h>

int64_t clock_monotonic_ns(void);
int64_t clock_wall_ns(void);

/* The epoch seconds at which the monotonic clock showed `monotonic_ns`. */
double clock_epoch_of(int64_t monotonic_ns);

/* Sleeps through signals. */
void clock_sleep(int64_t duration_ns);

/* The time left, as poll() wants it: rounded up, and 0 once the deadline has passed. */
int clock_ms_until(int64_t deadline_ns);

struct timeval clock_timeval(int64_t duration_ns);
