#include "cli/shared/show.h"

#include <limits.h>
#include <math.h>
#include <string.h>

#include "base/moment.h"
#include "cli/shared/charge.h"

enum {
    MAX_BINARY_WIDTH = 28,
    MAX_FINDINGS_SHOWN = 3,
};

json_t *view_to_request(const struct view *view)
{
    const char *by = view->by == RANK_BY_BINARY ? "binary" : "function";
    return json_pack("{ss sI}", "by", view->is_by_job ? "job" : by, "limit",
                     (json_int_t)view->limit);
}

json_t *show_window_json(const struct window *window, const struct view *view)
{
    json_t *json = live_window_to_json(window, view->by, view->limit);
    if (view->mine)
        json_object_set_new(json, "mine", charge_to_json(view->mine));
    return json;
}

static const json_t *reading_find(const json_t *window, const char *name)
{
    return json_object_get(json_object_get(window, "metrics"), name);
}

struct value show_metric_of(const json_t *window, const char *name)
{
    return value_from_json(reading_find(window, name));
}

struct period_text show_period(int64_t start, int64_t end)
{
    bool is_one_day = strcmp(moment_format(start, "%F").text, moment_format(end, "%F").text) == 0;
    struct period_text out;
    snprintf(out.text, sizeof out.text, "%s to %s", moment_format(start, "%F %T").text,
             moment_format(end, is_one_day ? "%T %Z" : "%F %T %Z").text);
    return out;
}

static void heading_show(int64_t start, int64_t end, double seconds, double gap_seconds,
                         struct buffer *out)
{
    end = end ? end : start + lround(seconds + gap_seconds);
    buffer_printf(out, "%s (", show_period(start, end).text);
    if (seconds < 120)
        buffer_printf(out, "%.1f s", seconds);
    else
        buffer_append_text(out, show_duration(seconds).text);
    buffer_append_text(out, gap_seconds > 0 ? " of it measured)\n\n" : ")\n\n");
}

void show_heading(const json_t *window, struct buffer *out)
{
    heading_show((int64_t)json_get_number(window, "start"), (int64_t)json_get_number(window, "end"),
                 json_get_number(window, "seconds"), json_get_number(window, "gap_seconds"), out);
}

bool show_is_counter(const struct metric *metric)
{
    return strcmp(metric->group, GROUP_HOT) != 0 && strcmp(metric->group, GROUP_JOBS) != 0 &&
           strcmp(metric->group, GROUP_HEALTH) != 0 && strcmp(metric->group, GROUP_ALERTS) != 0;
}

/* Says how far the value can be trusted, in `room` columns if it can. */
static void trust_show(struct value value, int room, struct buffer *out)
{
    const char *state = value_state_name(value.state);
    double percent = floor(100 * value.coverage);
    bool has_room = room >= (int)(strlen(state) + strlen("  (, 99% counted)"));
    if (value.state != VALUE_EXACT && percent >= 100)
        buffer_printf(out, "  (%s)", state);
    else if (value.state != VALUE_EXACT)
        buffer_printf(out, "  (%s, %.0f%%%s)", state, percent, has_room ? " counted" : "");
}

/* From JSON, or straight from a window, which an agent that prints each second can better afford.
 */
struct figures {
    const struct catalogue *catalogue;
    double seconds;
    const json_t *json;
    const struct window *live; /* or NULL */
};

/* False unless that metric is a counter and has a reading. */
static bool counter_get(const struct figures *figures, size_t index, struct value *out)
{
    const struct metric *metric = &figures->catalogue->metrics[index];
    if (!show_is_counter(metric))
        return false;
    const json_t *reading = figures->live ? NULL : reading_find(figures->json, metric->name);
    *out = figures->live ? figures->live->readings[index].value : value_from_json(reading);
    return figures->live || reading;
}

static void counter_show(const struct metric *metric, struct value value, double seconds,
                         int name_width, int columns, struct buffer *out)
{
    size_t line_start = out->size;
    buffer_printf(out, "  %-*s %17s", name_width, metric->name, show_number(value.number).text);
    if (metric->kind == METRIC_COUNT && seconds > 0)
        buffer_printf(out, " %15s/s", show_number(value.number / seconds).text);
    else if (strcmp(metric->units, "bytes/sec") == 0)
        buffer_printf(out, " %15s/s", show_bytes(value.number).text);
    else if (metric->units[0])
        buffer_printf(out, " %s", metric->units);
    trust_show(value, columns ? columns - (int)(out->size - line_start) : INT_MAX, out);
    buffer_append_text(out, "\n");
}

static void missing_show(const struct figures *figures, enum value_state state, int columns,
                         struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (size_t i = 0; i < figures->catalogue->count; i++) {
        struct value value;
        if (!counter_get(figures, i, &value) || value.state != state)
            continue;
        if (line.size > 0)
            buffer_append_text(&line, ", ");
        else if (state == VALUE_NODE_WIDE)
            buffer_append_text(&line, "measured for the whole node, not for a job: ");
        else
            buffer_printf(&line, "%s: ", value_state_name(state));
        buffer_append_text(&line, figures->catalogue->metrics[i].name);
    }
    if (line.size > 0) {
        buffer_append_text(out, "  ");
        show_wrapped(out, buffer_text(&line), 4, columns);
    }
}

static void counters_show(const struct figures *figures, int columns, struct buffer *out)
{
    int name_width = 0;
    unsigned states = 0; /* a bit for each that there is */
    for (int is_measuring = 1; is_measuring >= 0; is_measuring--) {
        for (size_t i = 0; i < figures->catalogue->count; i++) {
            const struct metric *metric = &figures->catalogue->metrics[i];
            struct value value;
            if (!counter_get(figures, i, &value))
                continue;
            states |= 1U << value.state;
            if (value_is_present(value) && is_measuring)
                name_width = MAX(name_width, (int)strlen(metric->name));
            else if (value_is_present(value))
                counter_show(metric, value, figures->seconds, name_width, columns, out);
        }
    }
    for (int state = VALUE_UNDEFINED; state <= VALUE_NODE_WIDE; state++)
        if (states >> state & 1)
            missing_show(figures, (enum value_state)state, columns, out);
}

void show_counters(const json_t *window, const struct catalogue *catalogue, int columns,
                   struct buffer *out)
{
    struct figures figures = {catalogue, json_get_number(window, "seconds"), window, NULL};
    counters_show(&figures, columns, out);
}

static void rows_show(const json_t *hot, const struct view *view, struct buffer *out)
{
    int binary_width = (int)strlen("BINARY");
    for (size_t i = 0; i < json_array_size(hot); i++)
        binary_width =
            MAX(binary_width, show_width(json_get_text(json_array_get(hot, i), "binary")));
    binary_width = MIN(binary_width, MAX_BINARY_WIDTH);
    bool has_functions = view->by == RANK_BY_FUNCTION || rank_is_by_class(view->by);
    const char *names_title = rank_is_by_class(view->by) ? "  CLASS" : "  FUNCTION";
    int samples_width =
        MAX(snprintf(NULL, 0, "%.0f", json_get_number(json_array_get(hot, 0), "samples")), 8);
    bool has_totals = json_object_get(json_array_get(hot, 0), "total_percent");
    buffer_printf(out, "   SHARE%s %*s  %-*s%s\n", has_totals ? "   TOTAL" : "", samples_width,
                  "SAMPLES", has_functions ? binary_width : 0,
                  view->by == RANK_BY_LABEL ? "LABEL" : "BINARY", has_functions ? names_title : "");
    for (size_t i = 0; i < json_array_size(hot); i++) {
        const json_t *row = json_array_get(hot, i);
        size_t line_start = out->size;
        buffer_printf(out, "  %5.1f%%", json_get_number(row, "percent"));
        if (has_totals)
            buffer_printf(out, "  %5.1f%%", json_get_number(row, "total_percent"));
        buffer_printf(out, " %*.0f  ", samples_width, json_get_number(row, "samples"));
        if (has_functions) {
            show_fitted(out, json_get_text(row, "binary"), binary_width, true);
            buffer_append_text(out, "  ");
        }
        int room = view->columns ? MAX(view->columns - (int)(out->size - line_start), 12) : 0;
        show_fitted(out, json_get_text(row, "function"), room, false);
        buffer_append_text(out, "\n");
    }
}

static void no_rows_explain(const json_t *window, struct buffer *out)
{
    struct value samples = show_metric_of(window, "profile_samples");
    if (samples.state == VALUE_DENIED)
        buffer_append_text(out,
                           "  No hot functions: this user, or the agent, lacks the privilege.\n");
    else if (!value_is_present(samples))
        buffer_printf(out, "  No hot functions (%s); `perfgauge status` says why.\n",
                      value_state_name(samples.state));
    else if (samples.number == 0)
        buffer_append_text(out, "  No samples: the node was idle.\n");
    else
        buffer_append_text(out, "  No hot functions: history has none to show for this time.\n");
}

void show_hot(const json_t *window, bool is_job, const struct view *view, struct buffer *out)
{
    const json_t *hot = json_object_get(window, "hot");
    bool is_profiled = is_job || json_array_size(hot) || reading_find(window, "profile_samples");
    if (!is_profiled || view->limit == 0)
        return;
    buffer_append_text(out, "\n");
    if (json_object_get(window, "label"))
        show_labelled(out, "", 2, view->columns,
                      "Of the samples with the label \"%s\":", json_get_text(window, "label"));
    if (json_array_size(hot) > 0)
        charge_show_heading(window, view->columns, out);
    if (json_array_size(hot) > 0)
        rows_show(hot, view, out);
    else if (is_job)
        buffer_append_text(out, "  No hot functions: there are no samples of this job.\n");
    else
        no_rows_explain(window, out);
    charge_show_caveat(window, view->columns, out);
}

struct finding_text show_alerts_summary(const json_t *alerts)
{
    struct finding_text out;
    double open = json_get_number(alerts, "open");
    double series = json_get_number(alerts, "series");
    double learning = json_get_number(alerts, "learning");
    if (open > 0)
        snprintf(out.text, sizeof out.text, "%.0f open, which `perfgauge alerts` shows", open);
    else if (series > 0)
        snprintf(out.text, sizeof out.text, "no change in %.0f series", series);
    else
        TEXT_COPY(out.text, learning > 0 ? "too little data to tell" : "nothing to watch yet");
    size_t length = strlen(out.text);
    if (learning > 0)
        snprintf(out.text + length, sizeof out.text - length, "; %.0f series still learning",
                 learning);
    return out;
}

/* They come first, so that a short terminal does not cut them off. */
static void regressions_show(const struct window *window, int columns, struct buffer *out)
{
    size_t open = 0;
    while (open < window->finding_count && window->findings[open].state == FINDING_OPEN)
        open++;
    const char *label = "  REGRESSION";
    int indent = (int)strlen(label) + 2;
    for (size_t i = 0; i < MIN(open, MAX_FINDINGS_SHOWN); i++)
        show_labelled(out, label, indent, columns, "%s",
                      finding_describe(&window->findings[i]).text);
    if (open > MAX_FINDINGS_SHOWN)
        show_labelled(out, "", indent, columns, "and %zu more; `perfgauge alerts` shows all",
                      open - MAX_FINDINGS_SHOWN);
    if (open > 0)
        buffer_append_text(out, "\n");
}

void show_window(const struct window *window, const struct view *view, struct buffer *out)
{
    heading_show(window->start, 0, window->seconds, 0, out);
    regressions_show(window, view->columns, out);
    counters_show(&(struct figures){window->catalogue, window->seconds, .live = window},
                  view->columns, out);
    if (!window->profile && catalogue_find(window->catalogue, "profile_samples") < 0)
        return;
    CLEANUP(json_decref) json_t *json = show_window_json(window, view);
    out->failed |= !json;
    show_hot(json, false, view, out);
}
