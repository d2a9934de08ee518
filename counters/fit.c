#include "counters/fit.h"

#include "base/text.h"

struct fit fit_make(const struct plan *plan, const struct pmu *pmu, const struct event *sampled)
{
    struct fit fit = {.plan = plan, .pmu = pmu, .cpu = -1};
    struct cpu_set cpus;
    if (node_pmu_usable_cpus(plan->node, pmu, &cpus, NULL) == 0)
        fit.cpu = cpu_set_next(&cpus, -1);
    if (pmu->kind != PMU_CORE)
        return fit;
    CLEANUP(event_deinit) struct event cycles = {0};
    if (node_has_watchdog())
        event_resolve(plan->node, "cycles", &cycles, NULL);
    const struct event *others[] = {&cycles, sampled};
    for (size_t i = 0; i < ARRAY_SIZE(others); i++) {
        const struct event_part *part = others[i] ? event_part_on(others[i], pmu) : NULL;
        if (part && fit.cpu >= 0 && counter_group_try(&part->code, 1, fit.cpu) == 0)
            fit.reserved[fit.reserved_count++] = part->code;
    }
    return fit;
}

void fit_codes(const struct fit *fit, const struct bundle *bundle, struct perf_code *codes)
{
    for (int i = 0; i < bundle->size; i++)
        codes[i] = event_part_on(&fit->plan->events[bundle->events[i]].event, fit->pmu)->code;
}

bool fit_holds(const struct fit *fit, const struct bundle *bundles, size_t count)
{
    struct perf_code codes[GROUP_MAX_MEMBERS];
    int size = 0;
    for (size_t i = 0; i < count; i++) {
        if (size + bundles[i].size + fit->reserved_count > GROUP_MAX_MEMBERS)
            return false;
        fit_codes(fit, &bundles[i], codes + size);
        size += bundles[i].size;
    }
    for (int i = 0; i < fit->reserved_count; i++)
        codes[size++] = fit->reserved[i];
    return fit->cpu < 0 || counter_group_try(codes, size, fit->cpu) == 0;
}

bool fit_is_possible(const struct fit *fit, const struct group_counts *moved)
{
    /* Energy comes in units of 2^-32 joules, from registers that nothing can write. */
    if (!pmu_is_hardware(fit->pmu) || text_starts_with(fit->pmu->name, "power"))
        return true;
    /* Above 64 flops a cycle on a core, and above a socket's memory traffic in bytes. */
    double most_per_ns = fit->pmu->kind == PMU_CORE ? 400 : 1000;
    double most = most_per_ns * ((double)moved->running_ns + NS_PER_SEC);
    for (int i = 0; i < GROUP_MAX_MEMBERS; i++)
        if ((double)moved->counts[i] > most)
            return false;
    return true;
}

enum value_state fit_state_of_failure(int status)
{
    if (perf_is_denied(status))
        return VALUE_DENIED;
    if (status == -EMFILE || status == -ENFILE)
        return VALUE_SHED;
    if (status == -ENODEV)
        return VALUE_OFFLINE;
    if (status == -EBUSY || status == -ENOSPC)
        return VALUE_STARVED;
    return status == -ENOMEM ? VALUE_UNAVAILABLE : VALUE_UNSUPPORTED;
}

enum value_state fit_check_event(const struct fit *fit, int event)
{
    const struct event *wanted = &fit->plan->events[event].event;
    const struct event_part *part = event_part_on(wanted, fit->pmu);
    if (!part)
        return VALUE_UNSUPPORTED;
    /* As an event of its own, it is tried on more CPUs than one. */
    struct event alone = {.parts = (struct event_part *)part, .part_count = 1};
    int status = event_try(fit->plan->node, &alone, NULL);
    enum value_state state = status < 0 ? fit_state_of_failure(status) : VALUE_EXACT;
    /* The other causes can pass, so they are left for each open to find. */
    return state >= VALUE_DENIED ? state : VALUE_EXACT;
}
