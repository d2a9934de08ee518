#include "cli/diff/summary.h"

#include <math.h>
#include <string.h>

#include "cli/diff/charged.h"
#include "cli/shared/show.h"

#define STRAY_SHARE 0.01 /* of the earlier total */

static json_t *amount_to_json(double amount)
{
    return json_from_number(round(amount * 1e6) / 1e6);
}

static json_t *name_to_json(const char *name)
{
    return name ? json_from_text(name) : NULL;
}

/* A few stray samples that one side lacks are set against a rise, but tell of no real move. */
static bool has_notable_move(const struct comparison *comparison, const struct change *change)
{
    return change->moved > STRAY_SHARE * comparison->total.amount[BEFORE] ||
           (change->verdict != VERDICT_SAME && change->moved > fabs(change_rise(change)) / 10);
}

static json_t *change_to_json(const struct comparison *comparison, const struct change *change)
{
    bool has_moved = has_notable_move(comparison, change);
    bool has_caller = change->new_cost > 0 && change->caller.function;
    return json_pack(
        "{so so so so ss so sb so* so* so* so*}", "function",
        json_from_text(change->frame.function), "binary", json_from_text(change->frame.binary),
        "before", amount_to_json(change->amount[BEFORE]), "after",
        amount_to_json(change->amount[AFTER]), "verdict", verdict_name(change->verdict), "noise",
        amount_to_json(change->noise), "regression", change->new_cost > 0, "moved",
        has_moved ? amount_to_json(change->moved) : NULL, "moved_from",
        name_to_json(has_moved ? change->moved_from.function : NULL), "moved_to",
        name_to_json(has_moved ? change->moved_to.function : NULL), "caller",
        name_to_json(has_caller ? change->caller.function : NULL));
}

struct rank {
    int class;
    double size;
    size_t number;
};

static int compare_ranks(const void *left_rank, const void *right_rank)
{
    const struct rank *left = left_rank;
    const struct rank *right = right_rank;
    if (left->class != right->class)
        return right->class - left->class;
    if (left->size != right->size)
        return left->size > right->size ? -1 : 1;
    return left->number < right->number ? -1 : 1;
}

/* Cutting the list at its end would drop the largest falls, and keep the smallest functions. */
static json_t *functions_to_json(const struct comparison *comparison, size_t limit)
{
    CLEANUP(free) struct rank *ranks = calloc(comparison->count + 1, sizeof *ranks);
    CLEANUP(free) bool *is_listed = calloc(comparison->count + 1, sizeof *is_listed);
    if (!ranks || !is_listed)
        return NULL;
    for (size_t i = 0; i < comparison->count; i++) {
        const struct change *change = &comparison->changes[i];
        bool has_changed = change->verdict != VERDICT_SAME;
        double size = has_changed ? fabs(change_rise(change))
                                  : MAX(change->amount[BEFORE], change->amount[AFTER]);
        ranks[i] = (struct rank){has_changed + (change->new_cost > 0), size, i};
    }
    qsort(ranks, comparison->count, sizeof *ranks, compare_ranks);
    for (size_t i = 0; i < MIN(limit, comparison->count); i++)
        is_listed[ranks[i].number] = true;
    CLEANUP(json_decref) json_t *list = json_array();
    for (size_t i = 0; i < comparison->count; i++)
        if (is_listed[i] &&
            json_array_append_new(list, change_to_json(comparison, &comparison->changes[i])))
            return NULL;
    return TAKE(list);
}

static json_t *side_to_json(const struct terms *terms, const struct comparison *comparison,
                            enum side side)
{
    const struct operand *operand = &terms->operands[side];
    const json_t *window = operand->material.window;
    struct build build = operand_build(operand);
    double samples = (double)profile_total(comparison->profiles[side]).samples /
                     MAX(operand->material.count_factor, 1);
    return json_pack(
        "{so so so so so sf so so so}", "label", json_from_text(operand->text), "start",
        json_from_number(json_get_number(window, "start")), "seconds",
        json_from_number(material_sampled_seconds(&operand->material)), "samples",
        operand_has_only_bytes(operand) ? json_null() : json_from_number(samples), "total",
        amount_to_json(comparison->total.amount[side]), "scale", terms->order.sides[side].scale,
        "program", json_text_or_null(build.path ? build.path : ""), "build_id",
        json_text_or_null(build.path ? build.build_id : ""), "run",
        operand->picking.source.job ? json_integer((json_int_t)operand->material.resolved.run)
                                    : json_null());
}

/* Counts are of the whole time, and a wall-clock profile may be of only a part. */
static double counts_factor(const struct terms *terms)
{
    double before_sec = json_get_number(terms->operands[BEFORE].material.window, "seconds");
    double after_sec = json_get_number(terms->operands[AFTER].material.window, "seconds");
    return terms->basis == BASIS_RATE ? before_sec / after_sec : terms->factor;
}

static json_t *metrics_to_json(const struct terms *terms)
{
    const struct material *before = &terms->operands[BEFORE].material;
    const struct material *after = &terms->operands[AFTER].material;
    json_t *list = json_array();
    for (size_t i = 0; before->catalogue && i < before->catalogue->count; i++) {
        const struct metric *metric = &before->catalogue->metrics[i];
        struct value first = show_metric_of(before->window, metric->name);
        struct value second = show_metric_of(after->window, metric->name);
        if (!show_is_counter(metric) || metric->kind == METRIC_TEXT || !value_is_present(first) ||
            !value_is_present(second))
            continue;
        double factor = metric->kind == METRIC_COUNT ? counts_factor(terms) : 1;
        json_array_append_new(list, json_pack("{ss so so so ss}", "name", metric->name, "units",
                                              json_from_text(metric->units), "before",
                                              amount_to_json(first.number), "after",
                                              amount_to_json(second.number * factor), "state",
                                              value_state_name(MAX(first.state, second.state))));
    }
    return list;
}

json_t *diff_summary(const struct terms *terms, const struct comparison *comparison, size_t limit)
{
    json_t *functions = functions_to_json(comparison, limit);
    if (terms->is_wall)
        charged_split_rows(functions);
    return json_pack(
        "{sb sb so so ss sb ss so so so so so so sI so so}", "regression", comparison->new_cost > 0,
        "conclusive", comparison->is_conclusive, "new_cost", amount_to_json(comparison->new_cost),
        "units", json_from_text(terms->units), "basis", basis_name(terms->basis), "work_known",
        terms->basis == BASIS_WHOLE || terms->basis == BASIS_WORK, "verdict",
        verdict_name(comparison->total.verdict), "noise", amount_to_json(comparison->total.noise),
        "before", side_to_json(terms, comparison, BEFORE), "after",
        side_to_json(terms, comparison, AFTER), "notes", diff_notes(terms, comparison), "metrics",
        metrics_to_json(terms), "functions", functions, "more",
        (json_int_t)(comparison->count - MIN(limit, comparison->count)), "by",
        json_string(rows_name(terms->rows)), "event",
        json_text_or_null(profile_event(terms->operands[BEFORE].material.profile)->name));
}
