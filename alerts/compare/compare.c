#include <string.h>

#include "alerts/compare/steps.h"

const char *verdict_name(enum change_verdict verdict)
{
    static const char *const names[] = {
        [VERDICT_SAME] = "same", [VERDICT_SLOWER] = "slower", [VERDICT_FASTER] = "faster",
        [VERDICT_NEW] = "new",   [VERDICT_GONE] = "gone",
    };
    return names[verdict];
}

static int compare_changes(const void *left_change, const void *right_change)
{
    const struct change *left = left_change;
    const struct change *right = right_change;
    if (left->new_cost != right->new_cost)
        return left->new_cost > right->new_cost ? -1 : 1;
    if (change_rise(left) != change_rise(right))
        return change_rise(left) > change_rise(right) ? -1 : 1;
    int order = strcmp(left->frame.function, right->frame.function);
    return order ? order : strcmp(left->frame.binary, right->frame.binary);
}

void comparison_sort(struct comparison *comparison)
{
    if (comparison->count > 1)
        qsort(comparison->changes, comparison->count, sizeof *comparison->changes, compare_changes);
}

static void comparison_finish(struct comparison *result)
{
    size_t kept = 0;
    for (size_t i = 0; i < result->count; i++) {
        result->new_cost += result->changes[i].new_cost;
        if (result->changes[i].amount[BEFORE] + result->changes[i].amount[AFTER] > 0)
            result->changes[kept++] = result->changes[i];
    }
    result->count = kept;
    comparison_sort(result);
    /* A rise can be spread too thinly for the functions to show it. */
    if (result->is_uniform || result->new_cost <= 0)
        result->new_cost = MAX(result->new_cost, result->total.new_cost);
    result->is_conclusive |= result->new_cost > 0;
}

int comparison_init(struct comparison *out, const struct compare_order *order)
{
    *out = (struct comparison){0};
    const struct profile *profiles[] = {order->sides[BEFORE].profile, order->sides[AFTER].profile};
    struct comparing comparing = {.order = order, .result = out};
    int status = profiles_align(profiles, !order->leaves_out_kernel, out->profiles);
    if (status == 0)
        status = changes_gather(&comparing);
    if (status == 0) {
        changes_judge(&comparing);
        changes_trace(&comparing);
        comparison_finish(out);
    }
    free(comparing.change_of[BEFORE]);
    free(comparing.change_of[AFTER]);
    return status;
}

void comparison_deinit(struct comparison *comparison)
{
    profile_destroy(comparison->profiles[BEFORE]);
    profile_destroy(comparison->profiles[AFTER]);
    free(comparison->changes);
    *comparison = (struct comparison){0};
}
