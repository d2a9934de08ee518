/* Small conveniences over libevent, for the parts of the agent. */
#pragma once

#include <event2/event.h>

#include "host/clock.h"

/* Sets the timer, or moves it if it is pending. Negative on failure. */
static inline int timer_start(struct event *timer, int64_t delay_ns)
{
    struct timeval delay = clock_timeval(delay_ns);
    return event_add(timer, &delay);
}

/* Like event_free(), but takes NULL. */
static inline void event_discard(struct event *event)
{
    if (event)
        event_free(event);
}
