#include "agent/schedule.h"

/* The two clocks are read one after the other. */
#define CLOCKS_APART_NS (NS_PER_SEC / 4)

static int64_t shortest_window_ns(int64_t interval_ns)
{
    return MIN(interval_ns / 2, 5 * NS_PER_SEC);
}

int64_t schedule_end_ns(int64_t wall_ns, int64_t interval_ns)
{
    return ((wall_ns + shortest_window_ns(interval_ns)) / interval_ns + 1) * interval_ns;
}

int64_t schedule_correct_ns(int64_t end_ns, int64_t wall_ns, int64_t age_ns, int64_t interval_ns)
{
    int64_t longest_ns = interval_ns + shortest_window_ns(interval_ns) + CLOCKS_APART_NS;
    if (age_ns + end_ns - wall_ns <= longest_ns)
        return end_ns;
    int64_t due_ns = wall_ns + interval_ns - age_ns;
    return (due_ns + NS_PER_SEC / 2) / NS_PER_SEC * NS_PER_SEC;
}

int64_t schedule_tick_delay_ns(int64_t wall_ns)
{
    return NS_PER_SEC - wall_ns % NS_PER_SEC;
}

int64_t schedule_rest_delay_ns(int64_t wall_ns, int64_t end_ns)
{
    int64_t longest_ns = SCHEDULE_REST_NS - wall_ns % NS_PER_SEC;
    return MAX(MIN(longest_ns, end_ns - wall_ns), schedule_tick_delay_ns(wall_ns));
}
