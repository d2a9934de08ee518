/* When windows end: on wall-clock multiples of the interval, whatever is done to that clock. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/macros.h"

/* The end of a window that starts now. One too short to mean much runs on to the next multiple. */
int64_t schedule_end_ns(int64_t wall_ns, int64_t interval_ns);

/*
 * The same `end_ns`, unless the clock was set back so far that a window of this age would last
 * longer than any other. It then ends on the second at which it is an interval long.
 */
int64_t schedule_correct_ns(int64_t end_ns, int64_t wall_ns, int64_t age_ns, int64_t interval_ns);

/* The time until the next whole second, at which the agent looks at the clock again. */
int64_t schedule_tick_delay_ns(int64_t wall_ns);

#define SCHEDULE_REST_NS (5 * NS_PER_SEC)

/* The same for an agent with nothing to follow: up to SCHEDULE_REST_NS, or the window's end. */
int64_t schedule_rest_delay_ns(int64_t wall_ns, int64_t end_ns);
