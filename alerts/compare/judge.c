#include <math.h>
#include <string.h>

#include "alerts/compare/steps.h"
#include "model/frame.h"

#define FALSE_CHANCE 0.03 /* that sampling alone gives any function a verdict */
#define LEAST_SHARE 0.005 /* of the earlier total, below which no difference counts */
#define LEAST_INTERRUPT_SHARE 0.10
#define INSTRUCTIONS_SLACK 1.05
#define COUNTED_JITTER_SEC 0.001 /* even a counted total varies as if sampled this often */

enum {
    PASSES = 4,
    HALVINGS = 40,
    DRIFT_SAMPLES = 30,
};

struct judging {
    const struct comparing *comparing;
    double reach[SIDES];  /* the factor by which the machine may have made that side dearer */
    struct change steady; /* the functions that are the same so far, together */
};

/* What the test asks for. The chance of a false verdict is shared out by the functions' sizes. */
static double deviance_for(const struct change *change, const struct change *total)
{
    double share = (change->samples[BEFORE] + change->samples[AFTER]) /
                   fmax(total->samples[BEFORE] + total->samples[AFTER], 1);
    double z = 2;
    while (z < 8 && erfc(z / M_SQRT2) > FALSE_CHANCE * share)
        z += 0.05;
    return z * z;
}

/* Of two Poisson counts against one common rate. Unlike a z-test it holds for a few samples. */
static double deviance_of(double low, double low_quantum, double high, double high_quantum)
{
    double rate = (low / low_quantum + high / high_quantum) / (1 / low_quantum + 1 / high_quantum);
    return 2 * ((low > 0 ? low / low_quantum * log(low / rate) : 0) +
                high / high_quantum * log(high / rate));
}

static double quantum_of(const struct judging *judging, const struct change *change, enum side side)
{
    double own = change->samples[side] > 0 ? change->amount[side] / change->samples[side] : 0;
    /* A few light samples do not show that the next would be light too. */
    return change->samples[side] >= DRIFT_SAMPLES ? own
                                                  : MAX(own, judging->comparing->quantum[side]);
}

/* How far above `low` the dearer side has to be, for sampling not to explain it. */
static double sampling_margin(const struct judging *judging, const struct change *change,
                              enum side dearer, double low)
{
    double low_quantum = quantum_of(judging, change, side_other(dearer));
    double high_quantum = quantum_of(judging, change, dearer);
    double deviance = deviance_for(change, &judging->comparing->result->total);
    double least = 0;
    double most = low + 4 * deviance * (low_quantum + high_quantum);
    for (int i = 0; i < HALVINGS; i++) {
        double middle = (least + most) / 2;
        if (deviance_of(low, low_quantum, low + middle, high_quantum) < deviance)
            least = middle;
        else
            most = middle;
    }
    return most;
}

static bool is_steady(const struct change *change)
{
    return change->verdict == VERDICT_SAME && !change_is_nameless(change) &&
           change->unseen[BEFORE] <= change->amount[BEFORE] &&
           change->unseen[AFTER] <= change->amount[AFTER];
}

static void steady_add(struct change *steady, const struct change *change, double sign)
{
    for (enum side side = BEFORE; side < SIDES && is_steady(change); side++) {
        steady->amount[side] += sign * change->amount[side];
        steady->samples[side] += sign * change->samples[side];
    }
}

static void steady_sum(struct judging *judging)
{
    const struct comparison *result = judging->comparing->result;
    judging->steady = (struct change){0};
    for (size_t i = 0; i < result->count; i++)
        steady_add(&judging->steady, &result->changes[i], 1);
}

static bool tells_drift(const struct change *steady)
{
    return MIN(steady->samples[BEFORE], steady->samples[AFTER]) >= DRIFT_SAMPLES;
}

static enum side dearer_side(const struct change *change)
{
    return change_rise(change) >= 0 ? AFTER : BEFORE;
}

/* Interrupts and switches fall on whoever runs, and so they grow with the node's other work. */
static bool is_interruption(const struct judging *judging, const struct change *change)
{
    static const char *const marks[] = {"sysvec_",  "_interrupt",    "softirq",
                                        "schedule", "irqentry_exit", "finish_task_switch"};
    const struct profile *profile = judging->comparing->result->profiles[dearer_side(change)];
    int stack = change->heaviest_stack[dearer_side(change)];
    for (; stack > 0 && frame_is_kernel(profile_stack_frame(profile, stack));
         stack = profile_stack_caller(profile, stack))
        for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
            if (strstr(profile_stack_frame(profile, stack).function, marks[i]))
                return true;
    return false;
}

/* The cheaper side is raised by `drift`, and may be off by the share `slack` besides. */
static void change_judge(const struct judging *judging, struct change *change, double drift,
                         double slack)
{
    enum side dearer = dearer_side(change);
    enum side cheaper = side_other(dearer);
    double expected = (change->amount[cheaper] + change->unseen[cheaper]) * drift;
    double margin = hypot(sampling_margin(judging, change, dearer, expected), slack * expected);
    double least_share = is_interruption(judging, change) ? LEAST_INTERRUPT_SHARE : LEAST_SHARE;
    change->noise = MAX(expected - change->amount[cheaper] + margin,
                        least_share * judging->comparing->result->total.amount[BEFORE]);
    if (fabs(change_rise(change)) <= change->noise)
        change->verdict = VERDICT_SAME;
    else if (change->amount[cheaper] > 0)
        change->verdict = dearer == AFTER ? VERDICT_SLOWER : VERDICT_FASTER;
    else
        change->verdict = dearer == AFTER ? VERDICT_NEW : VERDICT_GONE;
}

/* The other functions are the witnesses of how fast the machine was. */
static void function_judge(const struct judging *judging, struct change *change)
{
    enum side dearer = dearer_side(change);
    double reach = judging->reach[dearer];
    double own_slack = judging->comparing->order->variation / 2;
    struct change others = judging->steady;
    steady_add(&others, change, -1);
    if (!tells_drift(&others)) {
        change_judge(judging, change, 1, MAX(reach - 1, own_slack));
        return;
    }
    double ratio = others.amount[dearer] / others.amount[side_other(dearer)];
    double drift = fmax(1, fmin(ratio, reach));
    double error = 2 * sqrt(1 / others.samples[BEFORE] + 1 / others.samples[AFTER]);
    change_judge(judging, change, drift, fmax(own_slack, fmin(error, reach / drift - 1)));
}

/* The first pass has no witnesses, and each takes the changed functions out of the next one's. */
static void functions_judge(struct judging *judging)
{
    struct comparison *result = judging->comparing->result;
    judging->steady = (struct change){0};
    for (int pass = 0; pass < PASSES; pass++) {
        for (size_t i = 0; i < result->count; i++) {
            struct change *change = &result->changes[i];
            bool is_empty = change->amount[BEFORE] + change->amount[AFTER] <= 0;
            if (change->verdict != VERDICT_SAME || is_empty)
                continue;
            if (pass == 0)
                change_judge(judging, change, judging->reach[dearer_side(change)],
                             judging->comparing->order->variation / 2);
            else
                function_judge(judging, change);
            if (change_is_nameless(change)) {
                change->verdict = VERDICT_SAME;
                change->noise = MAX(change->noise, fabs(change_rise(change)));
            }
        }
        steady_sum(judging);
    }
}

/* A slow machine takes longer over each instruction, but does not run more of them. */
static double reach_of(const struct comparing *comparing, enum side dearer)
{
    const struct compare_order *order = comparing->order;
    const double *total = comparing->result->total.amount;
    if (order->instructions_ratio <= 0 || total[BEFORE] <= 0 || total[AFTER] <= 0)
        return 1 + order->variation;
    double pace = total[AFTER] / total[BEFORE] / order->instructions_ratio;
    return fmin(1 + order->variation,
                fmax(1, dearer == AFTER ? pace : 1 / pace) * INSTRUCTIONS_SLACK);
}

/* With the machine ruled out, the functions that share in a change of the whole can be named. */
static void uniform_judge(struct judging *judging)
{
    struct comparison *result = judging->comparing->result;
    struct change rest = judging->steady;
    enum side dearer = dearer_side(&result->total);
    change_judge(judging, &rest, 1, judging->reach[dearer] - 1);
    if (result->total.verdict == VERDICT_SAME || rest.verdict != result->total.verdict)
        return;
    result->is_uniform = true;
    for (size_t i = 0; i < result->count; i++) {
        struct change *change = &result->changes[i];
        if (is_steady(change) && dearer_side(change) == dearer && change_rise(change) != 0)
            change_judge(judging, change, 1, (judging->reach[dearer] - 1) / 2);
    }
}

/* The total has also changed if that is what the functions' verdicts add up to. */
static void total_confirm(const struct judging *judging)
{
    struct comparison *result = judging->comparing->result;
    double explained = 0;
    for (size_t i = 0; i < result->count; i++)
        if (result->changes[i].verdict != VERDICT_SAME)
            explained += change_rise(&result->changes[i]);
    double rise = change_rise(&result->total);
    if (result->total.verdict == VERDICT_SAME && explained * rise > rise * rise / 2)
        change_judge(judging, &result->total, 1, 0);
}

static bool would_see_doubling(const struct judging *judging)
{
    struct change doubled = judging->comparing->result->total;
    double seen = doubled.amount[AFTER] / (doubled.amount[AFTER] + doubled.unseen[AFTER]);
    double base = MAX(doubled.amount[BEFORE], doubled.amount[AFTER] / 2);
    return base * (2 * seen - 1) >
           doubled.unseen[BEFORE] + sampling_margin(judging, &doubled, AFTER, base * 1.5) * 2;
}

void changes_judge(struct comparing *comparing)
{
    struct comparison *result = comparing->result;
    struct judging judging = {
        .comparing = comparing,

        .reach = {reach_of(comparing, BEFORE), reach_of(comparing, AFTER)},
    };

    bool is_sampled_enough = would_see_doubling(&judging);
    for (enum side side = BEFORE; side < SIDES && comparing->order->are_totals_counted; side++)
        result->total.samples[side] =
            MAX(result->total.samples[side], result->total.amount[side] / COUNTED_JITTER_SEC);
    change_judge(&judging, &result->total, judging.reach[dearer_side(&result->total)], 0);
    functions_judge(&judging);
    if (tells_drift(&judging.steady))
        result->drift = judging.steady.amount[AFTER] / judging.steady.amount[BEFORE];
    uniform_judge(&judging);
    if (result->total.verdict == VERDICT_SLOWER)
        result->total.new_cost = change_rise(&result->total);
    result->is_conclusive = result->total.verdict != VERDICT_SAME || is_sampled_enough;
    total_confirm(&judging);
}
