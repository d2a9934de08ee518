/* From a window's totals to the values of its metrics. */
#include <math.h>

#include "counters/state.h"

/* Less busy time than this is too few scheduler ticks to judge a counter by. */
#define LEAST_BUSY_SECONDS 0.5

/* An event can open, claim to run all the time and never count, as on some virtual machines. */
static bool is_believable(const struct counters *counters, size_t event, struct value busy_seconds)
{
    const struct planned_event *planned = &counters->plan->events[event];
    struct value value = counters->counts.events[event];
    if (planned->family < 0 || !value_is_present(value))
        return true;
    bool can_judge_rate = value.state == VALUE_EXACT && busy_seconds.number >= LEAST_BUSY_SECONDS;
    if (can_judge_rate && value.number < planned->least_per_busy_sec * busy_seconds.number)
        return false;
    /* Kept to user mode and taking turns, it can miss the little that an idle node runs. */
    bool may_be_unlucky = value.state != VALUE_EXACT &&
                          planned->event.parts[0].code.exclude_kernel &&
                          counters->busy_seen_sec[event] < LEAST_BUSY_SECONDS;
    return counters->family_has_moved[planned->family] || may_be_unlucky;
}

static void events_evaluate(struct counters *counters, struct value busy_seconds)
{
    const struct plan *plan = counters->plan;
    for (size_t i = 0; i < plan->event_count; i++) {
        bool is_busy_time = plan->events[i].event.part_count == 0;
        counters->counts.events[i] =
            is_busy_time ? busy_seconds : total_value(&counters->totals[i]);
        counters->busy_seen_sec[i] += busy_seconds.number * counters->counts.events[i].coverage;
        if (counters->counts.events[i].number > 0 && plan->events[i].family >= 0)
            counters->family_has_moved[plan->events[i].family] = true;
    }
    for (size_t i = 0; i < plan->event_count; i++)
        if (!is_believable(counters, i, busy_seconds))
            counters->counts.events[i] = value_missing(VALUE_NOT_COUNTING);
}

static struct value input_of(const struct counters *counters, size_t metric, int event)
{
    struct value whole = counters->counts.events[event];
    int socket = counters->plan->metrics[metric].socket;
    int ratio = counters->needs.ratio_of[metric];
    const struct need *need = ratio >= 0 ? &counters->needs.list[ratio] : NULL;
    int member = need ? bundle_find(&need->bundle, event) : -1;
    if (!value_is_present(whole) || (socket == PLAN_WHOLE_NODE && member < 0))
        return whole;
    size_t slot = member < 0 ? (size_t)event : need->first_slot + (size_t)member;
    return total_value(&counters->totals[(size_t)(socket + 1) * counters->needs.slot_count + slot]);
}

static struct value metric_evaluate(const struct counters *counters, size_t metric, double seconds)
{
    const struct formula *formula = &counters->plan->metrics[metric].formula;
    struct value inputs[PLAN_MAX_EVENTS];
    for (size_t i = 0; i < formula->count; i++)
        if (formula->steps[i].op == FORMULA_EVENT)
            inputs[formula->steps[i].event] = input_of(counters, metric, formula->steps[i].event);
    struct value value = formula_evaluate(formula, inputs, seconds);
    bool is_from_different_moments =
        counters->needs.ratio_of[metric] < 0 && formula_is_ratio(formula);
    if (value.state == VALUE_SCALED && is_from_different_moments)
        value.state = VALUE_ESTIMATED;
    return value;
}

static struct value metric_set(const struct plan *plan, size_t metric, struct value value,
                               const struct value *events, struct window *window)
{
    const struct formula *formula = &plan->metrics[metric].formula;
    /* Scaling leaves fractions of an event, which mean nothing. */
    if (formula->count == 1 && formula->steps[0].op == FORMULA_EVENT) {
        const struct event *event = &plan->events[formula->steps[0].event].event;
        if (event->part_count > 0 && event->parts[0].scale >= 1)
            value.number = round(value.number);
    }
    int index = catalogue_find(window->catalogue, plan->metrics[metric].name);
    if (index >= 0)
        window->readings[index] = (struct reading){
            .value = value, .weight = formula_weight(formula, events, window->seconds)};
    return value;
}

void counters_evaluate(struct counters *counters, struct value busy_seconds, struct window *window)
{
    counters->counts.cpu_seconds = busy_seconds;
    events_evaluate(counters, busy_seconds);
    for (size_t i = 0; i < counters->plan->metric_count; i++)
        counters->results[i] =
            metric_set(counters->plan, i, metric_evaluate(counters, i, window->seconds),
                       counters->counts.events, window);
}

void counters_derive(const struct plan *plan, const struct value *events, struct value cpu_seconds,
                     struct window *window)
{
    struct value own[PLAN_MAX_EVENTS];
    for (size_t i = 0; i < plan->event_count; i++) {
        const struct event *event = &plan->events[i].event;
        if (event->part_count == 0)
            own[i] = cpu_seconds;
        else if (event->parts[0].pmu->kind == PMU_UNCORE)
            own[i] = value_missing(VALUE_NODE_WIDE);
        else
            own[i] = events[i];
    }
    for (size_t i = 0; i < plan->metric_count; i++) {
        struct value value = formula_evaluate(&plan->metrics[i].formula, own, window->seconds);
        if (plan->metrics[i].socket != PLAN_WHOLE_NODE)
            value = value_missing(VALUE_NODE_WIDE);
        metric_set(plan, i, value, own, window);
    }
}

void counters_foretell(struct counters *counters)
{
    const struct plan *plan = counters->plan;
    for (size_t i = 0; i < plan->event_count; i++) {
        int status = counters->is_shed[i] ? -EMFILE : counters->open_status[i];
        counters->counts.events[i] =
            status < 0 ? value_missing(fit_state_of_failure(status)) : value_exact(1);
    }
    for (size_t i = 0; i < plan->metric_count; i++) {
        struct value value =
            formula_evaluate(&plan->metrics[i].formula, counters->counts.events, 1);
        counters->results[i] = value.state == VALUE_UNDEFINED ? value_exact(0) : value;
    }
}

double counters_coverage(const struct counters *counters)
{
    double lowest = 1;
    for (size_t i = 0; i < counters->plan->event_count; i++)
        if (counters->counts.events[i].state != VALUE_UNSUPPORTED)
            lowest = fmin(lowest, counters->counts.events[i].coverage);
    return lowest;
}
