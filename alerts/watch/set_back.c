/* Moments left in the future would keep findings from lapsing, and excuse every new shift. */
#include "alerts/watch/state.h"

/* 0 stands for never, and stays. */
static void moment_set_back(int64_t *moment, int64_t seconds)
{
    if (*moment)
        *moment = MAX(*moment - seconds, 1);
}

static void track_set_back(struct track *series, int64_t seconds)
{
    if (series->points > 0)
        detector_set_back(&series->detector, seconds);
    moment_set_back(&series->usual_from, seconds);
    moment_set_back(&series->worst_at, seconds);
}

static void workload_set_back(struct workload *w, int64_t seconds)
{
    int64_t *moments[] = {
        &w->seen_at,          &w->busy_at,         &w->pool.from,        &w->recovered_at,
        &w->varied_at,        &w->runs.changed_at, &w->phase.changed_at, &w->job_name.changed_at,
        &w->build.changed_at, &w->former.from,     &w->former.to,
    };
    for (size_t i = 0; i < ARRAY_SIZE(moments); i++)
        moment_set_back(moments[i], seconds);
    for (size_t i = 0; i < w->recent_count; i++)
        moment_set_back(&w->recent[i].time, seconds);
    for (int i = 0; i < WORKLOAD_SERIES; i++)
        track_set_back(&w->series[i], seconds);
}

void watch_set_back(struct watch *watch, int64_t seconds)
{
    moment_set_back(&watch->now, seconds);
    for (int i = 0; i < REGISTER_SIZE; i++)
        if (watch->workloads.places[i])
            workload_set_back(watch->workloads.places[i], seconds);
    for (int i = 0; i < WATCH_MAX_CHECKS; i++) {
        struct check *check = watch->checks[i];
        if (!check)
            continue;
        track_set_back(&check->series, seconds);
        moment_set_back(&check->fed_at, seconds);
        moment_set_back(&check->threshold.shift.time, seconds);
    }
}
