#include "counters/needs.h"

int bundle_find(const struct bundle *bundle, int event)
{
    for (int i = 0; i < bundle->size; i++)
        if (bundle->events[i] == event)
            return i;
    return -1;
}

static int bundle_count_shared(const struct bundle *left, const struct bundle *right)
{
    int count = 0;
    for (int i = 0; i < right->size; i++)
        count += bundle_find(left, right->events[i]) >= 0;
    return count;
}

bool bundle_contains(const struct bundle *bundle, const struct bundle *part)
{
    return bundle_count_shared(bundle, part) == part->size;
}

bool bundle_overlaps(const struct bundle *left, const struct bundle *right)
{
    return bundle_count_shared(left, right) > 0;
}

bool bundle_merge(struct bundle *bundle, const struct bundle *more)
{
    for (int i = 0; i < more->size; i++) {
        if (bundle_find(bundle, more->events[i]) >= 0)
            continue;
        if (bundle->size == GROUP_MAX_MEMBERS)
            return false;
        bundle->events[bundle->size++] = more->events[i];
    }
    return true;
}

bool event_is_on_core(const struct event *event)
{
    return event->part_count > 0 && event->parts[0].pmu->kind == PMU_CORE;
}

/* Returns the need's index. */
static int need_add(struct needs *needs, const struct bundle *bundle)
{
    for (size_t i = 0; i < needs->count; i++)
        if (needs->list[i].bundle.size == bundle->size &&
            bundle_contains(&needs->list[i].bundle, bundle))
            return (int)i;
    struct need *need = ARRAY_PUSH(needs->list, needs->count);
    if (!need)
        return -ENOMEM;
    *need = (struct need){*bundle, needs->slot_count};
    needs->slot_count += (size_t)bundle->size;
    return (int)needs->count - 1;
}

static bool ratio_bundle(const struct plan *plan, const struct formula *formula, struct bundle *out)
{
    *out = (struct bundle){0};
    for (size_t i = 0; i < formula->count; i++) {
        const struct formula_step *step = &formula->steps[i];
        if (step->op == FORMULA_MISSING)
            return false;
        if (step->op == FORMULA_EVENT && event_is_on_core(&plan->events[step->event].event) &&
            !bundle_merge(out, &(struct bundle){1, {step->event}}))
            return false;
    }
    return out->size > 1 && formula_is_ratio(formula);
}

int needs_init(struct needs *needs, const struct plan *plan, bundle_fits_fn *fits, void *context)
{
    *needs = (struct needs){.ratio_of = calloc(plan->metric_count + 1, sizeof(int))};
    if (!needs->ratio_of)
        return -ENOMEM;
    for (int event = 0; event < (int)plan->event_count; event++)
        if (need_add(needs, &(struct bundle){1, {event}}) < 0)
            return -ENOMEM;
    for (size_t i = 0; i < plan->metric_count; i++) {
        struct bundle bundle;
        bool is_need =
            ratio_bundle(plan, &plan->metrics[i].formula, &bundle) && fits(&bundle, context);
        needs->ratio_of[i] = is_need ? need_add(needs, &bundle) : -1;
        if (is_need && needs->ratio_of[i] < 0)
            return -ENOMEM;
    }
    return 0;
}

void needs_deinit(struct needs *needs)
{
    free(needs->list);
    free(needs->ratio_of);
    *needs = (struct needs){0};
}
