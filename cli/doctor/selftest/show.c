/* The self-test's results, for people and as JSON. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "cli/doctor/selftest/result.h"
#include "cli/shared/layout.h"

#define ROW_FORMAT "%-12s %-*s %9s %9s %6s  %s\n"

enum {
    DETAIL_INDENT = 13
};

static const char *const outcome_names[] = {
    [OUTCOME_OK] = "ok",
    [OUTCOME_WRONG] = "wrong",
    [OUTCOME_INCONCLUSIVE] = "inconclusive",
    [OUTCOME_SHOWN] = "shown",
    [OUTCOME_SILENT] = "silent",
    [OUTCOME_ABSENT] = "absent",
    [OUTCOME_DENIED] = "denied",
};

static int outcome_count(const struct results *results, enum outcome outcome)
{
    int count = 0;
    for (size_t i = 0; i < results->count; i++)
        count += results->list[i].outcome == outcome;
    return count;
}

bool results_are_ok(const struct results *results)
{
    return outcome_count(results, OUTCOME_WRONG) + outcome_count(results, OUTCOME_DENIED) == 0;
}

static json_t *figure_to_json(double figure)
{
    return isfinite(figure) ? json_from_number(figure) : json_null();
}

static json_t *result_to_json(const struct result *result)
{
    return json_pack(
        "{ss ss ss? so so so so so so so ss sf so}", "name", result->name, "verdict",
        outcome_names[result->outcome], "load", result->load, "cpu",
        figure_to_json(result->load ? (double)result->cpu : NAN), "measured",
        figure_to_json(result->measured), "expected", figure_to_json(result->expected.best),
        "ratio", figure_to_json(result->measured / result->expected.best), "low",
        figure_to_json(result->expected.least), "high", figure_to_json(result->expected.most),
        "idle", figure_to_json(result->idle), "state", value_state_name(result->value.state),
        "coverage", result->value.coverage, "detail", json_from_text(result->detail.message));
}

json_t *results_to_json(const struct results *results, const struct node *node)
{
    json_t *list = json_array();
    json_t *counts = json_object();
    for (size_t i = 0; i < results->count; i++)
        json_array_append_new(list, result_to_json(&results->list[i]));
    for (int outcome = 0; outcome < OUTCOME_COUNT; outcome++)
        json_object_set_new(counts, outcome_names[outcome],
                            json_integer(outcome_count(results, (enum outcome)outcome)));
    return json_pack("{sb so so so}", "ok", results_are_ok(results), "cpu_model",
                     json_from_text(node->cpu_model), "verdicts", counts, "checks", list);
}

static struct phrase figure_phrase(double figure)
{
    static const char *const prefixes[] = {"", " k", " M", " G", " T"};
    struct phrase out = {"-"};
    size_t prefix = 0;
    for (; fabs(figure) >= 9999.5 && prefix + 1 < ARRAY_SIZE(prefixes); prefix++)
        figure /= 1000;
    if (isfinite(figure))
        snprintf(out.text, sizeof out.text, "%.*g%s", fabs(figure) < 10 ? 3 : 4, figure,
                 prefixes[prefix]);
    return out;
}

static struct phrase range_phrase(struct span expected)
{
    struct phrase out = {"-"};
    if (isfinite(expected.best))
        snprintf(out.text, sizeof out.text, "%.2f-%.2f", expected.least / expected.best,
                 expected.most / expected.best);
    else if (isfinite(expected.least))
        snprintf(out.text, sizeof out.text, "%g-%g W", expected.least, expected.most);
    return out;
}

static void row_show(const struct result *result, int name_width, struct buffer *out)
{
    char ratio[32] = "-";
    if (isfinite(result->measured / result->expected.best))
        snprintf(ratio, sizeof ratio, "%.3f", result->measured / result->expected.best);
    buffer_printf(out, ROW_FORMAT, outcome_names[result->outcome], name_width, result->name,
                  figure_phrase(result->measured).text, figure_phrase(result->expected.best).text,
                  ratio, range_phrase(result->expected).text);
    if (value_is_present(result->value) && result->value.state != VALUE_EXACT)
        buffer_printf(out, "%*s(%.0f%% counted)\n", DETAIL_INDENT, "",
                      100 * result->value.coverage);
    if (result->outcome == OUTCOME_OK || result->outcome == OUTCOME_SHOWN)
        return;
    buffer_printf(out, "%*s", DETAIL_INDENT, "");
    show_wrapped(out, result->detail.message, DETAIL_INDENT, show_columns());
}

/* Neighbours with the same reason share a row. */
static void unmeasured_show(const struct results *results, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    bool is_first = true;
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->list[i];
        const struct result *next = i + 1 < results->count ? result + 1 : NULL;
        if (result->load)
            continue;
        buffer_printf(&line, "%s%s", line.size ? ", " : "", result->name);
        if (next && !next->load && strcmp(next->detail.message, result->detail.message) == 0)
            continue;
        buffer_printf(&line, ": %s", result->detail.message);
        buffer_append_text(out, is_first ? "-- not measured\n" : "");
        is_first = false;
        buffer_printf(out, "%-*s", DETAIL_INDENT, outcome_names[result->outcome]);
        show_wrapped(out, buffer_text(&line), DETAIL_INDENT, show_columns());
        buffer_truncate(&line, 0);
    }
}

/* The load heads its rows, as a column for it would not fit in 80 beside a per-socket name. */
static void measured_show(const struct results *results, struct buffer *out)
{
    int name_width = (int)strlen("metric");
    for (size_t i = 0; i < results->count; i++)
        if (results->list[i].load)
            name_width = MAX(name_width, (int)strlen(results->list[i].name));
    buffer_printf(out, ROW_FORMAT, "verdict", name_width, "metric", "measured", "expected", "ratio",
                  "passes");
    const struct result *last = NULL;
    for (size_t i = 0; i < results->count; i++) {
        const struct result *result = &results->list[i];
        if (!result->load)
            continue;
        if (!last || last->cpu != result->cpu || strcmp(last->load, result->load) != 0)
            buffer_printf(out, "-- %s, on CPU %d\n", result->load, result->cpu);
        row_show(result, name_width, out);
        last = result;
    }
}

void results_show(const struct results *results, const struct node *node, struct buffer *out)
{
    measured_show(results, out);
    unmeasured_show(results, out);
    buffer_printf(out, "\n%s: %d ok", node->cpu_model, outcome_count(results, OUTCOME_OK));
    for (int outcome = OUTCOME_WRONG; outcome < OUTCOME_COUNT; outcome++) {
        int count = outcome_count(results, (enum outcome)outcome);
        if (count > 0 || outcome == OUTCOME_WRONG)
            buffer_printf(out, ", %d %s", count, outcome_names[outcome]);
    }
    buffer_append_text(out, "\n");
}
