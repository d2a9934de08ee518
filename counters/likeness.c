/* Comparing two plans, so that counters are replaced only when they have to be. */
#include <string.h>

#include "counters/plan.h"

static bool part_equal(const struct event_part *left, const struct event_part *right)
{
    return strcmp(left->pmu->name, right->pmu->name) == 0 && left->scale == right->scale &&
           perf_code_equal(&left->code, &right->code);
}

static bool event_equal(const struct planned_event *left, const struct planned_event *right)
{
    bool is_equal = strcmp(left->spec, right->spec) == 0 && left->family == right->family &&
                    left->least_per_busy_sec == right->least_per_busy_sec &&
                    left->event.part_count == right->event.part_count;
    for (size_t i = 0; is_equal && i < left->event.part_count; i++)
        is_equal = part_equal(&left->event.parts[i], &right->event.parts[i]);
    return is_equal;
}

static bool step_equal(struct formula_step left, struct formula_step right)
{
    return left.op == right.op && left.event == right.event && left.number == right.number;
}

static bool metric_equal(const struct planned_metric *left, const struct planned_metric *right)
{
    bool is_equal = strcmp(left->name, right->name) == 0 && left->socket == right->socket &&
                    !left->absent == !right->absent && left->formula.count == right->formula.count;
    for (size_t i = 0; is_equal && i < left->formula.count; i++)
        is_equal = step_equal(left->formula.steps[i], right->formula.steps[i]);
    return is_equal;
}

bool plan_equal(const struct plan *left, const struct plan *right)
{
    bool is_equal = strcmp(left->node->sysfs, right->node->sysfs) == 0 &&
                    cpu_set_equal(&left->node->allowed, &right->node->allowed) &&
                    left->event_count == right->event_count &&
                    left->metric_count == right->metric_count;
    for (size_t i = 0; is_equal && i < left->event_count; i++)
        is_equal = event_equal(&left->events[i], &right->events[i]);
    for (size_t i = 0; is_equal && i < left->metric_count; i++)
        is_equal = metric_equal(&left->metrics[i], &right->metrics[i]);
    return is_equal;
}
