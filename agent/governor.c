#include "agent/governor.h"

#include "base/macros.h"

enum {
    PERIOD_SECONDS = 5,
    /* One dear period is a start or a large file. Two that are this near are the load. */
    OVER_MEMORY_PERIODS = 2,
    LEAST_PATIENCE = 3,
    MOST_PATIENCE = 96,
    DEEPEST_DIVISOR = 20,
};

#define AIM 0.8
/* Of the budget, for a rise by the least step. Low rates lie too far apart to meet the aim. */
#define STEP_AIM 0.9
/* Smaller steps would follow the noise. */
#define LEAST_RAISE 1.2
/* Of the budget. Below it, giving up the profile would save next to nothing. */
#define LEAST_SAMPLING_SHARE 0.1

struct governor governor_start(struct governor_limits limits)
{
    return (struct governor){limits, limits.top_rate, .patience = LEAST_PATIENCE};
}

static double total_pct(struct cost cost)
{
    return cost.agent_pct + cost.sampling_pct;
}

static bool has_divisor(uint64_t number)
{
    for (uint64_t divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return true;
    return false;
}

/* The highest rate that meets the aim if the cost goes with it. A prime beats against no timer. */
static uint64_t rate_for(const struct governor *governor, struct cost cost)
{
    uint64_t top = governor->limits.top_rate;
    double room_pct = AIM * governor->limits.budget_pct - cost.agent_pct;
    double wanted = (double)governor->rate * room_pct / MAX(cost.sampling_pct, 1e-9);
    if (wanted >= (double)top)
        return top;
    uint64_t rate = (uint64_t)MAX(wanted, MAX((double)top / DEEPEST_DIVISOR, 1));
    while (has_divisor(rate))
        rate--;
    return rate;
}

/* The most that one unit of the rate can cost. */
static double unit_pct_of(const struct governor *governor, struct cost cost)
{
    return cost.sampling_pct / (double)governor->rate;
}

static void rate_set(struct governor *governor, uint64_t rate)
{
    governor->rate = rate;
    governor->over_age = governor->calm_count = 0;
}

static void lower(struct governor *governor, struct cost cost)
{
    uint64_t rate = rate_for(governor, cost);
    governor->is_stuck = rate >= governor->rate ||
                         cost.sampling_pct < LEAST_SAMPLING_SHARE * governor->limits.budget_pct;
    if (governor->is_stuck)
        return;
    /* The load comes and goes, so the next lull has to be longer to be believed. */
    if (governor->raise_age > 0)
        governor->patience = MIN(2 * governor->patience, MOST_PATIENCE);
    /* A second fall in a row is from a lower rate, which gives a looser bound. */
    if (governor->raise_age > 0 || governor->rate == governor->limits.top_rate)
        governor->unit_pct = unit_pct_of(governor, cost);
    governor->raise_age = 0;
    rate_set(governor, rate);
}

static void judge_over(struct governor *governor, struct cost cost)
{
    struct cost earlier = governor->over;
    bool is_lasting = governor->over_age > 0 && governor->over_age <= OVER_MEMORY_PERIODS + 1;
    governor->over = cost;
    governor->over_age = 1;
    governor->calm_count = 0;
    if (is_lasting)
        lower(governor, total_pct(earlier) < total_pct(cost) ? earlier : cost);
}

static bool is_worth_raising(const struct governor *governor, uint64_t rate)
{
    return rate > governor->rate && (rate == governor->limits.top_rate ||
                                     (double)rate >= LEAST_RAISE * (double)governor->rate);
}

/*
 * At a low rate nearly all that the profilers cost is for following processes. To take that as the
 * cost of samples would hold the rate down for good, so the last fall gives a closer bound.
 */
static uint64_t raised_rate_for(const struct governor *governor, struct cost cost)
{
    uint64_t sure = rate_for(governor, cost);
    if (is_worth_raising(governor, sure) || governor->unit_pct > unit_pct_of(governor, cost) / 2)
        return sure;
    uint64_t next = governor->rate;
    while (next < governor->limits.top_rate &&
           (!is_worth_raising(governor, next) || has_divisor(next)))
        next++;
    double next_pct = total_pct(cost) + governor->unit_pct * (double)(next - governor->rate);
    return next_pct <= STEP_AIM * governor->limits.budget_pct ? next : sure;
}

static void judge_within(struct governor *governor, struct cost cost)
{
    governor->is_stuck &= governor->over_age <= OVER_MEMORY_PERIODS + 1;
    uint64_t rate = raised_rate_for(governor, cost);
    if (!is_worth_raising(governor, rate)) {
        governor->calm_count = 0;
        return;
    }
    if (governor->calm_count++ == 0 || rate < raised_rate_for(governor, governor->calm))
        governor->calm = cost;
    if (governor->calm_count < governor->patience)
        return;
    governor->raise_age = 1;
    governor->is_stuck = false;
    rate_set(governor, raised_rate_for(governor, governor->calm));
}

static void judge(struct governor *governor, struct cost cost)
{
    governor->over_age += governor->over_age > 0 && governor->over_age <= MOST_PATIENCE;
    if (governor->raise_age > 0 && ++governor->raise_age > MOST_PATIENCE) {
        governor->raise_age = 0;
        governor->patience = LEAST_PATIENCE;
    }
    if (total_pct(cost) > governor->limits.budget_pct)
        judge_over(governor, cost);
    else
        judge_within(governor, cost);
}

struct governor governor_step(struct governor governor, struct spending window)
{
    if (governor.limits.budget_pct <= 0)
        return governor;
    struct spending *open = &governor.open;
    open->seconds += window.seconds;
    open->agent_seconds += window.agent_seconds;
    open->sampling_seconds += window.sampling_seconds;
    /* A window can end a moment early. */
    if (open->seconds < PERIOD_SECONDS - 0.5)
        return governor;
    if (governor.has_started)
        judge(&governor, (struct cost){100 * open->agent_seconds / open->seconds,
                                       100 * open->sampling_seconds / open->seconds});
    governor.has_started = true;
    *open = (struct spending){0};
    return governor;
}
