#include <stdio.h>
#include <string.h>

#include "base/moment.h"
#include "cli/diff/summary.h"
#include "cli/shared/layout.h"
#include "cli/shared/table.h"
#include "model/class.h"
#include "model/thread_state.h"

enum {
    INDENT = 8
};

static bool is_in_seconds(const json_t *summary)
{
    return strcmp(json_get_text(summary, "units"), "seconds") == 0;
}

static bool is_of_waits(const json_t *summary)
{
    return strcmp(json_get_text(summary, "event"), EVENT_WALL) == 0;
}

static struct phrase amount_phrase(const json_t *summary, double amount)
{
    struct phrase phrase = show_short_number(amount);
    if (is_in_seconds(summary))
        snprintf(phrase.text, sizeof phrase.text, "%.*f", amount < 10 ? 3 : 1, amount);
    return phrase;
}

static struct phrase percent_phrase(double before, double after)
{
    struct phrase phrase = {""};
    if (before > 0 && after >= 10 * before)
        snprintf(phrase.text, sizeof phrase.text, "x%.0f", after / before);
    else if (before > 0)
        snprintf(phrase.text, sizeof phrase.text, "%+.0f%%", 100 * (after / before - 1));
    return phrase;
}

static void side_show(const json_t *side, const char *letter, int columns, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool has_samples = json_is_number(json_object_get(side, "samples"));
    double amount = has_samples ? json_get_number(side, "samples") : json_get_number(side, "total");
    buffer_printf(&text, "%s: %s %s", json_get_text(side, "label"), show_number(amount).text,
                  has_samples ? "samples" : "bytes");
    if (json_get_number(side, "start") > 0)
        buffer_printf(&text, " in %s from %s",
                      show_time_spent(json_get_number(side, "seconds")).text,
                      moment_format((int64_t)json_get_number(side, "start"), "%F %T").text);
    show_labelled(out, letter, INDENT, columns, "%s", buffer_text(&text));
}

static void step_put(const json_t *summary, double before, double after, struct buffer *text)
{
    const char *seconds = is_of_waits(summary) ? "thread seconds" : "CPU seconds";
    buffer_printf(text, "%s to %s %s", amount_phrase(summary, before).text,
                  amount_phrase(summary, after).text,
                  is_in_seconds(summary) ? seconds : json_get_text(summary, "units"));
    if (before > 0)
        buffer_printf(text, " (%s)", percent_phrase(before, after).text);
}

static void regression_put(const json_t *summary, struct buffer *text)
{
    const json_t *rows = json_object_get(summary, "functions");
    const json_t *first = json_array_get(rows, 0);
    if (!json_is_true(json_object_get(first, "regression"))) {
        buffer_append_text(text, "Regression in the total");
        return;
    }
    buffer_printf(text, "Regression in %s", json_get_text(first, "function"));
    if (strcmp(json_get_text(first, "function"), FRAME_UNKNOWN) == 0 ||
        strcmp(json_get_text(first, "function"), CLASS_NONE) == 0)
        buffer_printf(text, " of %s", json_get_text(first, "binary"));
    if (json_get_text(first, "state")[0])
        buffer_printf(text, " (%s)", json_get_text(first, "state"));
    if (json_object_get(first, "caller"))
        buffer_printf(text, ", under %s", json_get_text(first, "caller"));
    buffer_append_text(text, ": ");
    step_put(summary, json_get_number(first, "before"), json_get_number(first, "after"), text);
    size_t count = 1;
    while (json_is_true(json_object_get(json_array_get(rows, count), "regression")))
        count++;
    if (count > 1)
        buffer_printf(text, ", and in %zu more below", count - 1);
}

/* The largest wait that has ended is what a fix is judged by. */
static void gone_put(const json_t *summary, struct buffer *text)
{
    const json_t *rows = json_object_get(summary, "functions");
    for (size_t i = json_array_size(rows); i-- > 0;) {
        const json_t *row = json_array_get(rows, i);
        const char *state = json_get_text(row, "state");
        if (strcmp(json_get_text(row, "verdict"), "gone") != 0 || !state[0] ||
            strcmp(state, STATE_RUNNING) == 0)
            continue;
        buffer_printf(text, "; the wait in %s (%s) is gone", json_get_text(row, "function"), state);
        return;
    }
}

static void lead_show(const json_t *summary, int columns, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    bool is_conclusive = json_is_true(json_object_get(summary, "conclusive"));
    step_put(summary, json_get_number(json_object_get(summary, "before"), "total"),
             json_get_number(json_object_get(summary, "after"), "total"), &text);
    bool is_same = strcmp(json_get_text(summary, "verdict"), "same") == 0;
    show_labelled(out, "Total", INDENT, columns, "%s%s", buffer_text(&text),
                  is_same ? ", within the noise" : "");
    buffer_truncate(&text, 0);
    if (json_is_true(json_object_get(summary, "regression")))
        regression_put(summary, &text);
    else
        buffer_append_text(&text, is_conclusive ? "No regression" : "Too little data to tell");
    gone_put(summary, &text);
    show_labelled(out, "Result", INDENT, columns, "%s", buffer_text(&text));
}

static void remark_add(struct table *table, const json_t *summary, const json_t *row)
{
    if (json_object_get(row, "moved_from"))
        table_add_cell(table, "%s moved from %s",
                       amount_phrase(summary, json_get_number(row, "moved")).text,
                       json_get_text(row, "moved_from"));
    else if (json_object_get(row, "moved_to"))
        table_add_cell(table, "moved to %s", json_get_text(row, "moved_to"));
    else if (json_object_get(row, "caller"))
        table_add_cell(table, "under %s", json_get_text(row, "caller"));
    else
        table_add_cell(table, " ");
}

static void functions_show(const json_t *summary, int columns, struct buffer *out)
{
    bool is_by_binary = strcmp(json_get_text(summary, "by"), "binary") == 0;
    bool is_by_class = strcmp(json_get_text(summary, "by"), "class") == 0;
    const char *code_title = is_by_class ? "CLASS" : "FUNCTION";
    const struct column titles[] = {
        {.title = "BEFORE", .is_right = true},
        {.title = "AFTER", .is_right = true},
        {.title = "CHANGE", .is_right = true},
        {.title = "NOISE", .is_right = true, .spare = 2},
        {.title = "VERDICT"},
        {.title = is_by_binary ? "BINARY" : code_title, .fit = FIT_CUT},
        {.title = "BINARY", .fit = FIT_CUT, .spare = 1},
    };
    CLEANUP(table_deinit) struct table table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(titles) - is_by_binary; i++)
        table_add_column(&table, titles[i]);
    table_add_column(&table, (struct column){.title = "", .fit = FIT_CUT});
    const json_t *rows = json_object_get(summary, "functions");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        double before = json_get_number(row, "before");
        double after = json_get_number(row, "after");
        table_add_cell(&table, "%s", amount_phrase(summary, before).text);
        table_add_cell(&table, "%s", amount_phrase(summary, after).text);
        table_add_cell(&table, "%s%s", after < before ? "-" : "+",
                       amount_phrase(summary, MAX(after - before, before - after)).text);
        table_add_cell(&table, "%s", amount_phrase(summary, json_get_number(row, "noise")).text);
        table_add_cell(&table, "%s", json_get_text(row, "verdict"));
        const char *state = json_get_text(row, "state");
        table_add_cell(&table, "%s%s%s%s", json_get_text(row, "function"), state[0] ? " (" : "",
                       state, state[0] ? ")" : "");
        if (!is_by_binary)
            table_add_cell(&table, "%s", json_get_text(row, "binary"));
        remark_add(&table, summary, row);
    }
    buffer_append_text(out, "\n");
    table_show(&table, columns, out);
    if (json_get_number(summary, "more") > 0)
        buffer_printf(out, "and %.0f more; --limit shows them\n", json_get_number(summary, "more"));
}

static void metrics_show(const json_t *metrics, int columns, struct buffer *out)
{
    CLEANUP(table_deinit) struct table table = {0};
    table_add_column(&table, (struct column){.title = "COUNTER", .fit = FIT_SPILL});
    table_add_column(&table, (struct column){.title = "BEFORE", .is_right = true});
    table_add_column(&table, (struct column){.title = "AFTER", .is_right = true});
    table_add_column(&table, (struct column){.title = "CHANGE", .is_right = true});
    table_add_column(&table, (struct column){.title = "UNITS", .fit = FIT_CUT, .spare = 1});
    for (size_t i = 0; i < json_array_size(metrics); i++) {
        const json_t *row = json_array_get(metrics, i);
        double before = json_get_number(row, "before");
        double after = json_get_number(row, "after");
        bool is_estimated = strcmp(json_get_text(row, "state"), "estimated") == 0;
        table_add_cell(&table, "%s%s", json_get_text(row, "name"),
                       is_estimated ? " (estimated)" : "");
        table_add_cell(&table, "%s", show_short_number(before).text);
        table_add_cell(&table, "%s", show_short_number(after).text);
        table_add_cell(&table, "%s", percent_phrase(before, after).text);
        table_add_cell(&table, "%s", json_get_text(row, "units"));
    }
    buffer_append_text(out, "\n");
    table_show(&table, columns, out);
}

void diff_show(const json_t *summary, int columns, struct buffer *out)
{
    lead_show(summary, columns, out);
    side_show(json_object_get(summary, "before"), "A", columns, out);
    side_show(json_object_get(summary, "after"), "B", columns, out);
    if (json_array_size(json_object_get(summary, "functions")) > 0)
        functions_show(summary, columns, out);
    if (json_array_size(json_object_get(summary, "metrics")) > 0)
        metrics_show(json_object_get(summary, "metrics"), columns, out);
    buffer_append_text(out, "\n");
    const json_t *notes = json_object_get(summary, "notes");
    for (size_t i = 0; i < json_array_size(notes); i++)
        show_wrapped(out, json_string_value(json_array_get(notes, i)), 0, columns);
}
