#include "cli/shared/alerts_show.h"

#include <inttypes.h>
#include <string.h>

#include "base/moment.h"
#include "cli/shared/layout.h"
#include "cli/shared/table.h"

enum {
    LABEL_WIDTH = 8,
    STALE_INTERVALS = 2,
    STALE_GRACE_SEC = 10,
};

bool alerts_are_disabled(const json_t *alerts)
{
    return strcmp(json_get_text(alerts, "state"), "disabled") == 0;
}

bool alerts_are_stale(const json_t *alerts)
{
    return json_get_number(alerts, "age") >
           STALE_INTERVALS * json_get_number(alerts, "interval") + STALE_GRACE_SEC;
}

size_t findings_count_open(const json_t *findings)
{
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(findings); i++)
        count += finding_from_json(json_array_get(findings, i)).state == FINDING_OPEN;
    return count;
}

bool findings_have_hidden(const json_t *findings)
{
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (finding_from_json(json_array_get(findings, i)).is_hidden)
            return true;
    return false;
}

struct verdict_text alerts_verdict(const json_t *alerts)
{
    struct verdict_text out;
    size_t open = json_array_size(json_object_get(alerts, "findings"));
    double series = json_get_number(alerts, "series");
    double learning = json_get_number(alerts, "learning");
    if (alerts_are_disabled(alerts))
        TEXT_COPY(out.text, "alerts are disabled in the agent's config, so nothing is watched");
    else if (open > 0)
        snprintf(out.text, sizeof out.text, "%zu regression%s open", open, open == 1 ? "" : "s");
    else if (series > 0 && learning > 0)
        snprintf(out.text, sizeof out.text, "no regressions in %.0f series (%.0f more learning)",
                 series, learning);
    else if (series > 0)
        snprintf(out.text, sizeof out.text, "no regressions in %.0f series", series);
    else if (learning > 0)
        snprintf(out.text, sizeof out.text, "too little data yet (%.0f learning)", learning);
    else
        TEXT_COPY(out.text, "too little data yet (no workload or rule has any)");
    return out;
}

static void finding_show(const struct finding *finding, const struct view *view, struct buffer *out)
{
    buffer_printf(out, "\nFinding %" PRIu64 ": %s, %s, detected %s\n", finding->id,
                  finding_severity_name(finding->severity), finding_state_name(finding->state),
                  moment_format(finding->detected_at, "%F %T %Z").text);
    show_labelled(out, "", 2, view->columns, "%s", finding_describe(finding).text);
    /* It is never wrapped, so that it can be pasted. */
    struct finding_text command = finding_command_with(finding, view->config_path);
    if (command.text[0])
        buffer_printf(out, "%-*s%s\n", LABEL_WIDTH, "  Next:", command.text);
}

void findings_show(const json_t *findings, const struct view *view, struct buffer *out)
{
    for (size_t i = 0; i < json_array_size(findings); i++) {
        struct finding finding = finding_from_json(json_array_get(findings, i));
        finding_show(&finding, view, out);
    }
    if (!findings_have_hidden(findings))
        return;
    buffer_append_text(out, "\n");
    show_labelled(out, "", 0, view->columns,
                  "Other users' jobs and functions are named only to root and the config's "
                  "trusted_users.");
}

static void level_add(struct table *table, const json_t *series, const char *key)
{
    const json_t *level = json_object_get(series, key);
    table_add_cell(table, "%s",
                   json_is_number(level) ? show_short_number(json_number_value(level)).text : "");
}

static void series_add(struct table *table, const json_t *series)
{
    const char *workload = json_get_text(series, "workload");
    const char *function = json_get_text(series, "function");
    table_add_cell(table, "%s", workload[0] ? workload : "[node]");
    table_add_cell(table, "%s", json_get_text(series, "rule"));
    if (function[0])
        table_add_cell(table, "share of %s", function);
    else
        table_add_cell(table, "%s", json_get_text(series, "metric"));
    table_add_cell(table, "%s", json_get_text(series, "state"));
    level_add(table, series, "usual");
    level_add(table, series, "limit");
    table_add_cell(table, "%.0f", json_get_number(series, "windows"));
}

static void watched_show(const json_t *watched, int columns, struct buffer *out)
{
    static const struct column titles[] = {
        {.title = "WORKLOAD", .fit = FIT_CUT},
        {.title = "RULE", .fit = FIT_CUT},
        {.title = "METRIC", .fit = FIT_CUT},
        {.title = "STATE"},
        {.title = "USUAL", .is_right = true},
        {.title = "LIMIT", .is_right = true},
        {.title = "WINDOWS", .is_right = true, .spare = 1},
    };
    CLEANUP(table_deinit) struct table table = {0};
    for (size_t i = 0; i < ARRAY_SIZE(titles); i++)
        table_add_column(&table, titles[i]);
    for (size_t i = 0; i < json_array_size(watched); i++)
        series_add(&table, json_array_get(watched, i));
    buffer_append_text(out, "\n");
    table_show(&table, columns, out);
}

void alerts_show(const json_t *alerts, const struct view *view, struct buffer *out)
{
    show_labelled(out, "", 0, view->columns, "%s", alerts_verdict(alerts).text);
    findings_show(json_object_get(alerts, "findings"), view, out);
    const json_t *watched = json_object_get(alerts, "watched");
    if (json_array_size(watched) > 0)
        watched_show(watched, view->columns, out);
}
