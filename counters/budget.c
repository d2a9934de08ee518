#include "counters/budget.h"

static int64_t event_descriptors(const struct node *node, const struct event *event)
{
    int64_t count = 0;
    for (size_t i = 0; i < event->part_count; i++) {
        struct cpu_set cpus;
        if (node_pmu_usable_cpus(node, event->parts[i].pmu, &cpus, NULL) == 0)
            count += cpu_set_count(&cpus);
    }
    return count;
}

int64_t budget_shed(const struct plan *plan, const bool *opens, int64_t budget, bool *is_shed)
{
    int64_t needed = 0;
    for (size_t i = 0; i < plan->event_count; i++) {
        int64_t own = opens[i] ? event_descriptors(plan->node, &plan->events[i].event) : 0;
        is_shed[i] = own > budget;
        budget -= is_shed[i] ? 0 : own;
        needed += own;
    }
    return needed;
}

int64_t budget_from_limit(int64_t limit)
{
    return limit - MIN(limit * 2 / 3, 128);
}
