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
    kept_file_deinit(&counters->online);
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
    const struct node *node = counters->plan->node;
    if (cpus_online_again(&counters->online, node->sysfs, &usable) < 0)
        return;
    cpu_set_intersect(&usable, &node->allowed);
    if (cpu_set_equal(&usable, &counters->usable))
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
    struct value *sum = &counters->busy_seconds;
    const struct node *node = counters->plan->node;
    if (busy_meter_read(&counters->busy, node->mounts.procfs, &node->allowed, &seconds) < 0)
        *sum = value_missing(VALUE_UNAVAILABLE);
    *sum = value_derive(sum->number + seconds, *sum, *sum);
    /* A task is on its CPU even while a hypervisor has taken that away. */
    double stolen = busy_meter_stolen_seconds(&counters->busy) - counters->stolen_before_sec;
    return value_derive(MAX(sum->number, counters->least_busy_seconds - stolen), *sum, *sum);
}

static void busy_start_window(struct counters *counters)
{
    counters->busy_seconds = value_exact(0);
    counters->least_busy_seconds = 0;
    counters->stolen_before_sec = busy_meter_stolen_seconds(&counters->busy);
}

void counters_note_busy(struct counters *counters, double seconds)
{
    counters->least_busy_seconds = seconds;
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
    sharing_init(&counters->sharing, counters->banks, counters->bank_count, options->interval_ns,
                 plan->node->mounts.procfs);
    counters_foretell(counters);
    if (!options->is_quiet)
        counters_log_losses(counters);
    if (options->is_paused)
        counters_pause(counters, true);
    cpus_follow(counters);
    busy_read(counters);
    busy_start_window(counters);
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

bool counters_may_rest(const struct counters *counters)
{
    return counters->settling_ticks == 0;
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

void counters_watch(struct counters *counters, const struct group_watcher *watcher)
{
    for (size_t i = 0; i < counters->bank_count; i++) {
        struct bank *bank = &counters->banks[i];
        if (bank_kind(bank) != PMU_CORE && bank_kind(bank) != PMU_OTHER)
            continue;
        bank->layout.watcher = watcher;
        for (size_t site = 0; site < bank->site_count; site++)
            site_announce(bank->sites[site]);
    }
}

const struct cpu_set *counters_cpus(const struct counters *counters)
{
    return &counters->usable;
}

int64_t counters_descriptor_count(const struct counters *counters)
{
    int64_t count = 0;
    for (size_t i = 0; i < counters->bank_count; i++)
        for (size_t site = 0; site < counters->banks[i].site_count; site++)
            count += site_descriptor_count(counters->banks[i].sites[site]);
    return count;
}

/* Fills `totals`, and returns the busy time. */
static struct value totals_add_up(struct counters *counters)
{
    memset(counters->totals, 0, total_count(counters) * sizeof *counters->totals);
    for (size_t i = 0; i < counters->bank_count; i++)
        bank_add_shares(&counters->banks[i], counters->totals, counters->needs.slot_count);
    return busy_read(counters);
}

static struct value totals_read(struct counters *counters)
{
    cpus_follow(counters);
    banks_read(counters, false);
    return totals_add_up(counters);
}

static void window_start(struct counters *counters)
{
    busy_start_window(counters);
    for (size_t i = 0; i < counters->bank_count; i++)
        bank_start_window(&counters->banks[i]);
}

void counters_close_window(struct counters *counters, struct window *window)
{
    counters_evaluate(counters, totals_read(counters), window);
    window_start(counters);
}

void counters_hand_over(struct counters *counters, struct counters *successor,
                        struct window *window)
{
    cpus_follow(counters);
    cpus_follow(successor);
    banks_read(counters, false);
    banks_read(successor, false);
    struct value busy_seconds = totals_add_up(counters);
    busy_read(successor);
    window_start(successor);
    counters_evaluate(counters, busy_seconds, window);
}

void counters_restart_window(struct counters *counters)
{
    totals_read(counters);
    window_start(counters);
}

const struct counts *counters_last_counts(const struct counters *counters)
{
    return &counters->counts;
}

int counters_peek(struct counters *counters, struct window *window, struct counts *out)
{
    CLEANUP(free) struct value *results = calloc(counters->plan->metric_count + 1, sizeof *results);
    if (!results)
        return -ENOMEM;
    struct value busy_seconds = totals_read(counters);
    /* Evaluating keeps its results for the status, which must go on speaking of the last window. */
    struct counters copy = *counters;
    copy.results = results;
    counters_evaluate(&copy, busy_seconds, window);
    *out = copy.counts;
    return 0;
}
