#include "alerts/detector/habits.h"

#include <math.h>
#include <stdlib.h>

#include "alerts/detector/series.h"

enum {
    SLACK_SECONDS = 20 * 60,
    MEMORY_DAYS = 7,
};

static const double LIKE_FACTOR = 1.5;

static int64_t age_seconds(const struct habit *habit, int64_t time)
{
    return (int32_t)((uint32_t)time - habit->time);
}

static bool is_like(double a, double b)
{
    return a * b > 0 && fabs(a) < LIKE_FACTOR * fabs(b) && fabs(b) < LIKE_FACTOR * fabs(a);
}

/* In the series' units or as a share of its level, since a cycle may add or multiply. */
static bool has_like_height(const struct habit *habit, double before, double height)
{
    return is_like(habit->height, height) ||
           is_like((double)habit->height * fabs(before), height * fabs((double)habit->before));
}

static struct habit *find_repeated(struct habits *habits, int64_t time, double before,
                                   double height)
{
    for (struct habit *habit = habits->steps; habit < habits->steps + HABITS; habit++) {
        int64_t age = age_seconds(habit, time);
        int64_t days = (age + SLACK_SECONDS) / SERIES_DAY_SECONDS;
        if (habit->lasts_seconds != 0 && days >= 1 && days <= MEMORY_DAYS &&
            llabs(age - days * SERIES_DAY_SECONDS) <= SLACK_SECONDS &&
            has_like_height(habit, before, height))
            return habit;
    }
    return NULL;
}

static struct habit *find_undone(struct habits *habits, int64_t time, double height)
{
    struct habit *latest = NULL;
    for (struct habit *habit = habits->steps; habit < habits->steps + HABITS; habit++) {
        int64_t age = age_seconds(habit, time);
        if (habit->lasts_seconds == 0 && age > 0 && age < SERIES_DAY_SECONDS &&
            is_like(habit->height, -height) && (!latest || age < age_seconds(latest, time)))
            latest = habit;
    }
    return latest;
}

static struct habit *find_room(struct habits *habits, int64_t time)
{
    struct habit *oldest = habits->steps;
    for (struct habit *habit = habits->steps; habit < habits->steps + HABITS; habit++) {
        if (habit->height == 0)
            return habit;
        if (llabs(age_seconds(habit, time)) > llabs(age_seconds(oldest, time)))
            oldest = habit;
    }
    return oldest;
}

int32_t habits_note(struct habits *habits, int64_t time, double before, double height)
{
    struct habit *repeated = find_repeated(habits, time, before, height);
    int32_t usual_seconds = repeated ? repeated->lasts_seconds : 0;
    struct habit *undone = usual_seconds > 0 ? NULL : find_undone(habits, time, height);
    if (undone)
        undone->lasts_seconds = (int32_t)age_seconds(undone, time);
    *(repeated ? repeated : find_room(habits, time)) = (struct habit){
        .time = (uint32_t)time,
        .before = (float)before,
        .height = (float)height,
        .lasts_seconds = undone ? -1 : 0,
    };
    return usual_seconds < 0 && !undone ? 0 : usual_seconds;
}
