#include "counters/layout.h"

int grouping_find(const struct grouping *grouping, const struct bundle *bundle)
{
    for (size_t i = 0; i < grouping->count; i++)
        if (bundle_contains(&grouping->groups[i], bundle))
            return (int)i;
    return -1;
}

static bool may_merge(const struct fit *fit, const struct bundle *group, const struct bundle *more)
{
    /* Software events need no counter, and one read of a group interrupts its CPU only once. */
    if (fit->pmu->kind == PMU_SOFTWARE)
        return true;
    return bundle_overlaps(group, more);
}

static bool merge_into_any(struct grouping *grouping, const struct fit *fit,
                           const struct bundle *bundle)
{
    for (size_t i = 0; i < grouping->count; i++) {
        struct bundle merged = grouping->groups[i];
        if (may_merge(fit, &merged, bundle) && bundle_merge(&merged, bundle) &&
            fit_holds(fit, &merged, 1)) {
            grouping->groups[i] = merged;
            return true;
        }
    }
    return false;
}

static int grouping_place(struct grouping *grouping, const struct fit *fit,
                          const struct bundle *bundle, enum grouping_level level)
{
    if (grouping_find(grouping, bundle) >= 0 ||
        (level == GROUPING_MERGED && merge_into_any(grouping, fit, bundle)))
        return 0;
    struct bundle *group = ARRAY_PUSH(grouping->groups, grouping->count);
    if (!group)
        return -ENOMEM;
    *group = *bundle;
    return 0;
}

static int grouping_make(struct layout *layout, enum grouping_level level)
{
    struct grouping *grouping = &layout->groupings[level];
    /* Ratios first, so that single events find themselves placed already. */
    for (int wants_ratios = level != GROUPING_SINGLE; wants_ratios >= 0; wants_ratios--) {
        for (size_t i = 0; i < layout->duty_count; i++) {
            const struct bundle *bundle = &layout->duties[i].need->bundle;
            if (layout->duties[i].gap == VALUE_EXACT && (bundle->size > 1) == wants_ratios &&
                grouping_place(grouping, &layout->fit, bundle, level) < 0)
                return -ENOMEM;
        }
    }
    for (size_t i = 0; i < grouping->count; i++) {
        grouping->largest = MAX(grouping->largest, grouping->groups[i].size);
        if (grouping->fitting_count == i &&
            (layout->fit.pmu->kind != PMU_CORE || fit_holds(&layout->fit, grouping->groups, i + 1)))
            grouping->fitting_count++;
    }
    return 0;
}

/* A core event is owed by every core type, so that one which lacks it shows in the coverage. */
static bool is_owed(const struct fit *fit, const struct need *need)
{
    const struct event *event = &fit->plan->events[need->bundle.events[0]].event;
    if (fit->pmu->kind == PMU_CORE)
        return event_is_on_core(event);
    return event_part_on(event, fit->pmu) != NULL;
}

int layout_init(struct layout *layout, struct fit fit, const struct needs *needs,
                const bool *is_shed)
{
    *layout = (struct layout){.fit = fit};
    enum value_state gaps[PLAN_MAX_EVENTS] = {0};
    for (size_t i = 0; i < needs->count; i++) {
        const struct need *need = &needs->list[i];
        if (!is_owed(&fit, need))
            continue;
        if (i < fit.plan->event_count)
            gaps[i] = is_shed[i] ? VALUE_SHED : fit_check_event(&fit, (int)i);
        struct duty *duty = ARRAY_PUSH(layout->duties, layout->duty_count);
        if (!duty)
            return -ENOMEM;
        duty->need = need;
        for (int member = 0; member < need->bundle.size; member++)
            duty->gap = MAX(duty->gap, gaps[need->bundle.events[member]]);
    }
    int status = 0;
    for (int level = 0; level < GROUPING_LEVELS && status == 0; level++)
        status = grouping_make(layout, (enum grouping_level)level);
    return status;
}

void layout_deinit(struct layout *layout)
{
    for (int level = 0; level < GROUPING_LEVELS; level++)
        free(layout->groupings[level].groups);
    free(layout->duties);
    *layout = (struct layout){0};
}

struct group_notice layout_describe(const struct layout *layout, const struct grouping *grouping,
                                    size_t group)
{
    const struct bundle *bundle = &grouping->groups[group];
    struct group_notice notice = {.size = bundle->size};
    for (int i = 0; i < bundle->size; i++) {
        int event = bundle->events[i];
        bool is_first = grouping_find(grouping, &(struct bundle){1, {event}}) == (int)group;
        notice.events[i] = is_first ? event : -1;
        notice.scales[i] =
            event_part_on(&layout->fit.plan->events[event].event, layout->fit.pmu)->scale;
    }
    return notice;
}
