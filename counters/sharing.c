#include "counters/sharing.h"

#include <stdio.h>

#include "base/hash.h"
#include "host/clock.h"

#define SURVEY_PATIENCE_NS (200 * NS_PER_MS)
enum {
    DUTY_PERCENT = 3,
    CLEAN_PROBES_TO_RETURN = 2, /* a rival's program may be asleep during one */
    CHECKS_PER_WINDOW = 6,
    SURVEY_REST_FACTOR = 4000, /* so that reading the timers takes 0.025% of a core */
};

static bool is_shared(const struct bank *bank)
{
    return bank_kind(bank) == PMU_CORE && bank->layout.groupings[GROUPING_MERGED].count > 0;
}

static void banks_switch(const struct sharing *sharing, size_t running_count)
{
    for (size_t i = 0; i < sharing->bank_count; i++)
        if (is_shared(&sharing->banks[i]))
            bank_switch(&sharing->banks[i], running_count);
}

static void banks_read(const struct sharing *sharing, enum pmu_kind kind)
{
    for (size_t i = 0; i < sharing->bank_count; i++)
        if (bank_kind(&sharing->banks[i]) == kind)
            bank_read(&sharing->banks[i]);
}

/* Our own uncore events have timers too when they outnumber their counters, as on Zen 2. */
static int own_timers_on(const struct sharing *sharing, int cpu)
{
    int count = 0;
    for (size_t i = 0; i < sharing->bank_count; i++)
        count += !is_shared(&sharing->banks[i]) && cpu_set_has(&sharing->banks[i].crowded, cpu);
    return count;
}

static bool has_unexplained_timer(const struct sharing *sharing, const uint8_t *timers)
{
    for (size_t i = 0; i < sharing->bank_count; i++) {
        const struct bank *bank = &sharing->banks[i];
        for (size_t site = 0; site < bank->site_count && is_shared(bank); site++) {
            int cpu = site_cpu(bank->sites[site]);
            if (timers[cpu] > 0 && timers[cpu] > own_timers_on(sharing, cpu))
                return true;
        }
    }
    return false;
}

static bool is_rotating(struct sharing *sharing)
{
    uint8_t timers[CPU_LIMIT];
    int64_t started_ns = clock_monotonic_ns();
    sharing->sees_timers = rotation_read(&sharing->rotation, timers) == 0;
    sharing->survey_cost_ns = clock_monotonic_ns() - started_ns;
    if (!sharing->sees_timers || !has_unexplained_timer(sharing, timers))
        return false;
    /* Our uncore events may have begun to take turns since they were last read. */
    banks_read(sharing, PMU_UNCORE);
    return has_unexplained_timer(sharing, timers);
}

/* By the last read. */
static bool own_groups_waited(const struct sharing *sharing)
{
    for (size_t i = 0; i < sharing->bank_count; i++)
        if (is_shared(&sharing->banks[i]) && cpu_set_count(&sharing->banks[i].crowded) > 0)
            return true;
    return false;
}

/* About one period, but varied, so as not to keep meeting one phase of a periodic load. */
static int64_t unevenly(struct sharing *sharing, int64_t period_ns)
{
    return period_ns / 2 + (int64_t)(hash_mix(++sharing->dice) % (uint64_t)(period_ns * 9 / 10));
}

static int64_t check_period_ns(const struct sharing *sharing)
{
    int64_t affordable_ns =
        MIN(sharing->survey_cost_ns * SURVEY_REST_FACTOR, sharing->interval_ns / 2);
    return MAX(MAX(sharing->interval_ns / CHECKS_PER_WINDOW, affordable_ns), NS_PER_SEC);
}

static int64_t slice_period_ns(const struct sharing *sharing)
{
    return MIN(sharing->interval_ns / 2, NS_PER_SEC);
}

static int64_t slice_start(struct sharing *sharing)
{
    banks_switch(sharing, SITE_ALL_GROUPS);
    sharing->phase = SHARING_SLICING;
    return slice_period_ns(sharing) * DUTY_PERCENT / 100;
}

static int64_t rest_start(struct sharing *sharing)
{
    banks_switch(sharing, sharing->is_backed_off ? 0 : SITE_ALL_GROUPS);
    sharing->phase = SHARING_RESTING;
    if (!sharing->is_backed_off)
        return MAX(sharing->check_due_ns - clock_monotonic_ns(), 0);
    return unevenly(sharing, slice_period_ns(sharing));
}

static int64_t rest_end(struct sharing *sharing)
{
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < sharing->check_due_ns)
        return sharing->is_backed_off ? slice_start(sharing) : rest_start(sharing);
    bool should_probe =
        sharing->is_backed_off || own_groups_waited(sharing) || is_rotating(sharing);
    sharing->check_due_ns = now_ns + unevenly(sharing, check_period_ns(sharing));
    if (!should_probe)
        return rest_start(sharing);
    banks_switch(sharing, SITE_FITTING_GROUPS);
    sharing->phase = SHARING_SETTLING;
    /* The kernel takes one turn to notice that there is room, and another to stop its timer. */
    return sharing->turn_ns * 5 / 2 + NS_PER_MS;
}

static int64_t probe_end(struct sharing *sharing, bool has_rival)
{
    sharing->clean_probes = has_rival ? 0 : MIN(sharing->clean_probes + 1, CLEAN_PROBES_TO_RETURN);
    if (has_rival || sharing->clean_probes == CLEAN_PROBES_TO_RETURN)
        sharing->is_backed_off = has_rival;
    return sharing->is_backed_off ? slice_start(sharing) : rest_start(sharing);
}

/*
 * If we have taken the rival's own CPU, its timer stops at the next turn. So the timers are looked
 * at first thing on waking, and once more before we believe that a rival has left.
 */
static int64_t settling_end(struct sharing *sharing)
{
    bool has_rival = is_rotating(sharing);
    if (has_rival || (sharing->sees_timers && !sharing->is_backed_off))
        return probe_end(sharing, has_rival);
    if (!sharing->sees_timers)
        banks_read(sharing, PMU_CORE);
    sharing->phase = SHARING_OBSERVING;
    return sharing->turn_ns + NS_PER_MS;
}

static int64_t observing_end(struct sharing *sharing)
{
    if (sharing->sees_timers)
        return probe_end(sharing, is_rotating(sharing));
    banks_read(sharing, PMU_CORE);
    return probe_end(sharing, own_groups_waited(sharing));
}

void sharing_init(struct sharing *sharing, struct bank *banks, size_t bank_count,
                  int64_t interval_ns, const char *procfs)
{
    *sharing = (struct sharing){.banks = banks,
                                .bank_count = bank_count,
                                .interval_ns = interval_ns,
                                .rotation = {.patience_ns = SURVEY_PATIENCE_NS}};
    snprintf(sharing->rotation.path, sizeof sharing->rotation.path, "%s/timer_list", procfs);
    for (const struct bank *bank = banks; bank < banks + bank_count; bank++)
        if (is_shared(bank))
            sharing->turn_ns = MAX(sharing->turn_ns, node_pmu_turn_ns(bank->layout.fit.plan->node,
                                                                      bank->layout.fit.pmu));
}

void sharing_deinit(struct sharing *sharing)
{
    rotation_reader_deinit(&sharing->rotation);
}

int64_t sharing_step(struct sharing *sharing)
{
    if (sharing->turn_ns == 0)
        return -1;
    bool is_paused = false;
    for (size_t i = 0; i < sharing->bank_count; i++)
        is_paused |= sharing->banks[i].is_paused;
    if (is_paused)
        return MAX(rest_start(sharing), NS_PER_SEC);

    switch (sharing->phase) {
    case SHARING_RESTING:
        return rest_end(sharing);
    case SHARING_SETTLING:
        return settling_end(sharing);
    case SHARING_OBSERVING:
        return observing_end(sharing);
    default:
        return rest_start(sharing);
    }
}
