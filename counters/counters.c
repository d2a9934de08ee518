#include <string.h>

#include "counters/budget.h"
#include "counters/state.h"
#include "host/clock.h"
#include "host/process.h"

/* One tick for each step down from merged groups to single events. */
enum {
    SETTLING_TICKS = GROUPING_LEVELS
};

void counters_destroy(struct counters *counters)
{
    if (!counters)
        return;
    for (size_t i = 0; i < counters->bank_count; i++)
        bank_deinit(&counters->banks[i]);
    free(counters->banks);
    sharing_deinit(&counters->sharing);
    needs_deinit(&counters->needs);
    busy_meter_deinit(&counters->busy);
    free(counters->totals);
    free(counters->family_has_moved);
    free(counters->results);
    free(counters);
}

static bool fits_every_core_type(const struct bundle *bundle, void *context)
{
    const struct counters *counters = context;
    for (size_t i = 0; i < counters->bank_count; i++) {
        const struct fit *fit = &counters->banks[i].layout.fit;
        bool has_all = fit->pmu->kind == PMU_CORE;
        for (int member = 0; member < bundle->size && has_all; member++)
            has_all = fit_check_event(fit, bundle->events[member]) == VALUE_EXACT;
        if (has_all && !fit_holds(fit, bundle, 1))
            return false;
    }
    return true;
}

static void events_try(struct counters *counters)
{
    const struct plan *plan = counters->plan;
    bool opens[PLAN_MAX_EVENTS];
    counters->descriptor_limit = process_raise_descriptor_limit();
    for (size_t i = 0; i < plan->event_count; i++) {
        counters->open_status[i] = event_try(plan->node, &plan->events[i].event, NULL);
        opens[i] = counters->open_status[i] == 0;
    }
    counters->descriptors_wanted =
        budget_shed(plan, opens, budget_from_limit(counters->descriptor_limit), counters->is_shed);
}

static int banks_lay_out(struct counters *counters, const struct event *sampled)
{
    const struct node *node = counters->plan->node;
    counters->banks = calloc(node->pmu_count, sizeof *counters->banks);
    if (!counters->banks)
        return -ENOMEM;
    counters->bank_count = node->pmu_count;
    for (size_t i = 0; i < counters->bank_count; i++) {
        counters->banks[i].layout.fit = fit_make(counters->plan, &node->pmus[i], sampled);
        counters->banks[i].running_count = SITE_ALL_GROUPS;
    }
    int status = needs_init(&counters->needs, counters->plan, fits_every_core_type, counters);
    for (size_t i = 0; i < counters->bank_count && status == 0; i++) {
        struct layout *layout = &counters->banks[i].layout;
        status = layout_init(layout, layout->fit, &counters->needs, counters->is_shed);
    }
    return status;
}

static size_t total_count(const struct counters *counters)
{
    return counters->needs.slot_count * (size_t)(counters->plan->node->socket_count + 1);
}

static int results_allocate(struct counters *counters)
{
    const struct plan *plan = counters->plan;
    counters->totals = calloc(total_count(counters) + 1, sizeof *counters->totals);
    counters->family_has_moved = calloc((size_t)plan->family_count + 1, sizeof(bool));
    counters->results = calloc(plan->metric_count + 1, sizeof *counters->results);
    return counters->totals && counters->family_has_moved && counters->results ? 0 : -ENOMEM;
}

static void cpus_follow(struct counters *counters)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t unseen_ns = counters->ticked_at_ns ? now_ns - counters->ticked_at_ns : 0;
    counters->ticked_at_ns = now_ns;
    struct cpu_set usable;
    if (node_usable_cpus(counters->plan->node, &usable, NULL) < 0 ||
        cpu_set_equal(&usable, &counters->usable))
        return;
    counters->usable = usable;
    counters->settling_ticks = SETTLING_TICKS;
    for (size_t i = 0; i < counters->bank_count; i++) {
        struct bank *bank = &counters->banks[i];
        if (bank->layout.duty_count > 0 && bank_follow_cpus(bank, &usable, unseen_ns) == -ENOMEM)
            counters->usable = (struct cpu_set){0}; /* so that the next tick tries again */
    }
}

static struct value busy_read(struct counters *counters)
{
    double seconds;
    if (busy_meter_read(&counters->busy, &counters->plan->node->allowed, &seconds) < 0)
        return value_missing(VALUE_UNAVAILABLE);
    return value_exact(seconds);
}

int counters_create(const struct plan *plan, const struct counters_options *options,
                    struct counters **out, struct error *err)
{
    CLEANUP(counters_destroy) struct counters *counters = calloc(1, sizeof *counters);
    if (!counters)
        return error_no_memory(err);
    counters->plan = plan;
    events_try(counters);
    if (banks_lay_out(counters, options->sampled) < 0 || results_allocate(counters) < 0)
        return error_no_memory(err);
    sharing_init(&counters->sharing, counters->banks, counters->bank_count, options->interval_ns);
    counters_foretell(counters);
    if (!options->is_quiet)
        counters_log_losses(counters);
    cpus_follow(counters);
    busy_read(counters);
    *out = TAKE(counters);
    return 0;
}

static void banks_read(struct counters *counters, bool only_hardware)
{
    bool is_split = false;
    for (size_t i = 0; i < counters->bank_count; i++) {
        struct bank *bank = &counters->banks[i];
        if (only_hardware && !bank_is_hardware(bank))
            continue;
        if (bank_read(bank))
            counters->settling_ticks = SETTLING_TICKS;
        for (size_t site = 0; site < bank->site_count; site++)
            is_split |= site_is_split(bank->sites[site]);
    }
    if (is_split)
        complaint_raise(&counters->split, "a group of events never got to run, so it was split; "
                                          "ratios are missing while too few counters are free");
    else
        complaint_clear(&counters->split, "the split groups of events are whole again");
}

void counters_tick(struct counters *counters)
{
    cpus_follow(counters);
    if (counters->settling_ticks > 0) {
        counters->settling_ticks--;
        banks_read(counters, true);
    }
}

int64_t counters_share(struct counters *counters)
{
    int64_t delay_ns = sharing_step(&counters->sharing);
    if (counters->sharing.is_backed_off)
        complaint_raise(&counters->rival,
                        "another tool wants the hardware counters; backing off, so "
                        "values are scaled from short slices until it is done");
    else
        complaint_clear(&counters->rival, "the other tool is done; counting all the time again");
    return delay_ns;
}

bool counters_are_backed_off(const struct counters *counters)
{
    return counters->sharing.is_backed_off;
}

void counters_pause(struct counters *counters, bool is_paused)
{
    for (size_t i = 0; i < counters->bank_count; i++)
        if (bank_is_hardware(&counters->banks[i]))
            bank_pause(&counters->banks[i], is_paused);
    counters->settling_ticks = SETTLING_TICKS;
}

void counters_close_window(struct counters *counters, struct window *window)
{
    cpus_follow(counters);
    banks_read(counters, false);
    struct value busy_seconds = busy_read(counters);
    memset(counters->totals, 0, total_count(counters) * sizeof *counters->totals);
    for (size_t i = 0; i < counters->bank_count; i++)
        bank_close_window(&counters->banks[i], counters->totals, counters->needs.slot_count);
    counters_evaluate(counters, busy_seconds, window->seconds);
    for (size_t i = 0; i < counters->plan->metric_count; i++)
        window_set(window, counters->plan->metrics[i].name, counters->results[i]);
}
