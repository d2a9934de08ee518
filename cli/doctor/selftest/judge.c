#include "cli/doctor/selftest/judge.h"

#include <math.h>

/* During the load, other work may pause, or grow this much. */
#define IDLE_GROWTH 1.5
/* The error of scaling up a steady load from next to no coverage. */
#define SCALING_ERROR 0.08
#define LEAST_COVERAGE 0.1
#define LEAST_POWER_RISE 1.01

struct span evidence_share(struct evidence evidence)
{
    double number = evidence.loaded.number;
    double blur = number * SCALING_ERROR * (1 - evidence.loaded.coverage);
    const double *idle = evidence.idle;
    double most_idle = evidence.is_disturbed ? INFINITY : fmax(idle[0], idle[1]) * IDLE_GROWTH;
    return (struct span){.best = fmax(number - (idle[0] + idle[1]) / 2, 0),
                         .least = fmax(number - blur - most_idle, 0),
                         .most = number + blur};
}

struct span quotient_share(double quotient, struct evidence dividend, struct evidence divisor)
{
    struct span above = evidence_share(dividend);
    struct span below = evidence_share(divisor);
    if (dividend.loaded.number <= 0 || below.least <= 0)
        return (struct span){quotient, 0, INFINITY};
    double factor = quotient * divisor.loaded.number / dividend.loaded.number;
    return (struct span){factor * above.best / below.best, factor * above.least / below.most,
                         factor * above.most / below.least};
}

static struct judgement inconclusive(const char *reason)
{
    return (struct judgement){OUTCOME_INCONCLUSIVE, reason};
}

static struct judgement judge_missing(struct value loaded)
{
    if (loaded.state == VALUE_NOT_COUNTING)
        return (struct judgement){OUTCOME_WRONG, "it opens and runs, but does not count"};
    return inconclusive("it had no value");
}

struct judgement judge_share(struct value loaded, struct span share, struct span expected)
{
    if (!value_is_present(loaded))
        return judge_missing(loaded);
    if (loaded.coverage < LEAST_COVERAGE)
        return inconclusive("it was counted for too little of the time");
    if (share.least >= expected.least && share.most <= expected.most)
        return (struct judgement){OUTCOME_OK, ""};
    if (share.most >= expected.least && share.least <= expected.most)
        return inconclusive("too much else was counted to tell; try again on an idle node");
    if (loaded.state == VALUE_ESTIMATED)
        return inconclusive("some CPU or stretch of time was left out");
    return (struct judgement){OUTCOME_WRONG, share.most < expected.least ? "too low" : "too high"};
}

struct judgement judge_power(struct evidence evidence, struct span plausible)
{
    double watts = evidence.loaded.number;
    struct judgement judgement =
        judge_share(evidence.loaded, (struct span){watts, watts, watts}, plausible);
    if (judgement.outcome != OUTCOME_OK)
        return judgement;
    if (evidence.is_disturbed ||
        watts < LEAST_POWER_RISE * fmax(evidence.idle[0], evidence.idle[1]))
        return inconclusive("plausible, but it was not seen to rise with the load");
    return (struct judgement){OUTCOME_OK, "plausible, and it rises with the load"};
}
