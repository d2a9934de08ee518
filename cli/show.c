#include "cli/show.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <time.h>

enum {
    MAX_BINARY_WIDTH = 28
};

json_t *show_window_json(const struct window *window, const struct view *view)
{
    return window_to_json(window, view->by, view->limit);
}

static void heading_show(const struct window *window, struct buffer *out)
{
    time_t times[] = {window->start, window->start + lround(window->seconds)};
    char texts[2][32];
    for (size_t i = 0; i < ARRAY_SIZE(times); i++) {
        struct tm local;
        if (!localtime_r(&times[i], &local) ||
            !(i ? strftime(texts[i], sizeof texts[i], "%T %Z", &local)
                : strftime(texts[i], sizeof texts[i], "%F %T", &local)))
            texts[i][0] = '\0';
    }
    buffer_printf(out, "%s to %s (%.1f s)\n\n", texts[0], texts[1], window->seconds);
}

static bool is_counter(const struct metric *metric)
{
    return strcmp(metric->group, GROUP_HOT) != 0 && strcmp(metric->group, GROUP_HEALTH) != 0;
}

static void counter_show(const struct window *window, size_t index, int name_width,
                         struct buffer *out)
{
    const struct metric *metric = &window->catalogue->metrics[index];
    struct value value = window->readings[index].value;
    buffer_printf(out, "  %-*s %17s", name_width, metric->name, show_number(value.number).text);
    if (metric->kind == METRIC_COUNT)
        buffer_printf(out, " %15s/s", show_number(value.number / window->seconds).text);
    else if (strcmp(metric->units, "bytes/sec") == 0)
        buffer_printf(out, " %15s/s", show_bytes(value.number).text);
    else if (metric->units[0])
        buffer_printf(out, " %s", metric->units);
    if (value.state != VALUE_EXACT)
        buffer_printf(out, "  (%s, %.0f%% counted)", value_state_name(value.state),
                      floor(100 * value.coverage));
    buffer_append_text(out, "\n");
}

static void missing_show(const struct window *window, enum value_state state, int columns,
                         struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer line = {0};
    for (size_t i = 0; i < window->catalogue->count; i++) {
        const struct metric *metric = &window->catalogue->metrics[i];
        if (!is_counter(metric) || window->readings[i].value.state != state)
            continue;
        if (line.size == 0)
            buffer_printf(&line, "%s: %s", value_state_name(state), metric->name);
        else
            buffer_printf(&line, ", %s", metric->name);
    }
    if (line.size > 0) {
        buffer_append_text(out, "  ");
        show_wrapped(out, buffer_text(&line), 4, columns);
    }
}

static void counters_show(const struct window *window, int columns, struct buffer *out)
{
    const struct catalogue *catalogue = window->catalogue;
    int name_width = 0;
    for (int is_measuring = 1; is_measuring >= 0; is_measuring--) {
        for (size_t i = 0; i < catalogue->count; i++) {
            if (!is_counter(&catalogue->metrics[i]) || !value_is_present(window->readings[i].value))
                continue;
            if (is_measuring)
                name_width = MAX(name_width, (int)strlen(catalogue->metrics[i].name));
            else
                counter_show(window, i, name_width, out);
        }
    }
    for (int state = VALUE_UNDEFINED; state <= VALUE_UNSUPPORTED; state++)
        missing_show(window, (enum value_state)state, columns, out);
}

static void rows_show(const struct ranking *hot, const struct view *view, struct buffer *out)
{
    int binary_width = (int)strlen("BINARY");
    for (size_t i = 0; i < hot->count; i++)
        binary_width = MAX(binary_width, (int)strlen(hot->rows[i].frame.binary));
    binary_width = MIN(binary_width, MAX_BINARY_WIDTH);
    bool has_functions = view->by == RANK_BY_FUNCTION;
    buffer_printf(out, "  %6s %8s  %-*s%s\n", "SHARE", "SAMPLES", has_functions ? binary_width : 0,
                  "BINARY", has_functions ? "  FUNCTION" : "");
    for (size_t i = 0; i < hot->count; i++) {
        const struct ranked *row = &hot->rows[i];
        size_t line_start = out->size;
        buffer_printf(out, "  %5.1f%% %8" PRIu64 "  ", row->percent, row->tally.samples);
        if (has_functions) {
            show_fitted(out, row->frame.binary, binary_width, true);
            buffer_append_text(out, "  ");
        }
        int room = view->columns ? MAX(view->columns - (int)(out->size - line_start), 12) : 0;
        show_fitted(out, row->frame.function, room, false);
        buffer_append_text(out, "\n");
    }
}

static void hot_show(const struct window *window, const struct view *view, struct buffer *out)
{
    if (catalogue_find(window->catalogue, "profile_samples") < 0 || view->limit == 0)
        return;
    buffer_append_text(out, "\n");
    enum value_state reason = window_get(window, "profile_samples").state;
    CLEANUP(ranking_deinit) struct ranking hot;
    if (ranking_init(&hot, window->profile, view->by, view->limit) < 0)
        out->failed = true;
    else if (hot.count > 0)
        rows_show(&hot, view, out);
    else if (window->profile)
        buffer_append_text(out, "  No samples: the node was idle.\n");
    else if (reason == VALUE_DENIED)
        buffer_append_text(out,
                           "  No hot functions: this user, or the agent, lacks the privilege.\n");
    else
        buffer_printf(out, "  No hot functions (%s); `perfgauge status` says why.\n",
                      value_state_name(reason));
}

void show_window(const struct window *window, const struct view *view, struct buffer *out)
{
    heading_show(window, out);
    counters_show(window, view->columns, out);
    hot_show(window, view, out);
}
