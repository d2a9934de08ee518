#include "cli/history/series.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/moment.h"
#include "cli/history/chart.h"
#include "cli/shared/show.h"

struct extreme {
    double value;
    int64_t start;
};

struct summary {
    double seconds; /* with a value */
    double sum;     /* of each level times its seconds */
    struct extreme lowest, highest;
    double inexact_seconds;
    double missing_seconds[VALUE_NODE_WIDE + 1];
};

static bool is_count(const json_t *series)
{
    return strcmp(json_get_text(json_object_get(series, "metric"), "kind"), "count") == 0;
}

static int64_t step_of(const json_t *series)
{
    return MAX((int64_t)json_get_number(series, "step"), 1);
}

static int64_t point_start(const json_t *point)
{
    return (int64_t)json_get_number(point, "start");
}

/* A point stands for a whole step, even if only a part of that was measured. */
static int64_t point_end(const json_t *series, size_t index)
{
    const json_t *points = json_object_get(series, "points");
    const json_t *point = json_array_get(points, index);
    const json_t *next = json_array_get(points, index + 1);
    int64_t step = step_of(series);
    int64_t measured_end = point_start(point) + MAX(lround(json_get_number(point, "seconds")), 1);
    int64_t end = MAX(measured_end, (point_start(point) / step + 1) * step);
    if (!next)
        return measured_end;
    return point_start(next) - end >= step ? end : point_start(next);
}

/* Where its windows' extremes are not known, as for several containers, they are its value. */
static double point_bound(const json_t *point, const char *key)
{
    return json_get_number(point, json_is_number(json_object_get(point, key)) ? key : "value");
}

static void summary_add(struct summary *summary, const json_t *point, double per)
{
    double seconds = json_get_number(point, "seconds");
    double least = point_bound(point, "min") / per;
    double most = point_bound(point, "max") / per;
    if (summary->seconds == 0 || least < summary->lowest.value)
        summary->lowest = (struct extreme){least, point_start(point)};
    if (summary->seconds == 0 || most > summary->highest.value)
        summary->highest = (struct extreme){most, point_start(point)};
    summary->seconds += seconds;
    summary->sum += json_get_number(point, "value") / per * seconds;
    summary->inexact_seconds += value_from_json(point).state == VALUE_EXACT ? 0 : seconds;
}

/* Returns how many of the series' points have a value, and so were put in `drawn`. */
static size_t points_read(const json_t *series, struct chart_point *drawn, struct summary *summary)
{
    const json_t *points = json_object_get(series, "points");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(points); i++) {
        const json_t *point = json_array_get(points, i);
        struct value value = value_from_json(point);
        double seconds = json_get_number(point, "seconds");
        if (!value_is_present(value) || seconds <= 0) {
            summary->missing_seconds[value.state] += seconds;
            continue;
        }
        double per = is_count(series) ? seconds : 1;
        summary_add(summary, point, per);
        drawn[count++] = (struct chart_point){point_start(point), point_end(series, i),
                                              value.number / per, point_bound(point, "max") / per};
    }
    return count;
}

static void heading_show(const json_t *series, const char *job, const struct chart *chart,
                         struct buffer *out)
{
    const json_t *metric = json_object_get(series, "metric");
    const char *name = json_get_text(metric, "name");
    const char *units = json_get_text(metric, "units");
    bool is_cpu = strcmp(name, "cpu_seconds") == 0;
    const char *rate = units[0] ? "/sec" : ", per second";
    show_labelled(out, "", 0, chart->columns, "%s%s%s: %s%s%s%s", name, job ? " of job " : "",
                  job ? job : "", json_get_text(metric, "title"), units[0] ? ", in " : "",
                  is_cpu ? "cores" : units, is_count(series) && !is_cpu ? rate : "");
    show_labelled(out, "", 0, chart->columns, "%s, in steps of %s",
                  show_period(chart->start, chart->end).text,
                  show_duration(json_get_number(series, "step")).text);
    buffer_append_text(out, "\n");
}

static struct moment_text when_text(const struct chart *chart, int64_t moment)
{
    return moment_format(moment, chart->end - chart->start > 43200 ? "%F %R" : "%T");
}

static void levels_show(const json_t *series, const struct summary *summary,
                        const struct chart *chart, struct buffer *out)
{
    char total[128] = "";
    if (is_count(series))
        snprintf(total, sizeof total, "; %s %s in all", show_number(summary->sum).text,
                 json_get_text(json_object_get(series, "metric"), "units"));
    show_labelled(out, "", 0, chart->columns, "Mean %s, lowest %s (%s), highest %s (%s)%s.",
                  show_short_number(summary->sum / summary->seconds).text,
                  show_short_number(summary->lowest.value).text,
                  when_text(chart, summary->lowest.start).text,
                  show_short_number(summary->highest.value).text,
                  when_text(chart, summary->highest.start).text, total);
}

static void trust_show(const struct summary *summary, const struct chart *chart, struct buffer *out)
{
    CLEANUP(buffer_deinit) struct buffer gaps = {0};
    double unrecorded = (double)(chart->end - chart->start) - summary->seconds;
    for (int state = VALUE_UNDEFINED; state <= VALUE_NODE_WIDE; state++) {
        unrecorded -= summary->missing_seconds[state];
        if (summary->missing_seconds[state] > 0)
            buffer_printf(&gaps, ", %s (%s)", show_duration(summary->missing_seconds[state]).text,
                          value_state_name((enum value_state)state));
    }
    /* Starts are in whole seconds, and lengths are on another clock. */
    if (unrecorded > 1.5 + summary->seconds / 1000)
        buffer_printf(&gaps, ", %s (not recorded)", show_duration(unrecorded).text);
    if (gaps.size > 0)
        show_labelled(out, "", 0, chart->columns, "No value for%s.", gaps.data + 1);
    if (summary->inexact_seconds > 0)
        show_labelled(out, "", 0, chart->columns, "Scaled or estimated for %s.",
                      show_duration(summary->inexact_seconds).text);
}

void series_show(const json_t *series, const char *job, int columns, bool has_unicode,
                 struct buffer *out)
{
    const json_t *points = json_object_get(series, "points");
    size_t count = json_array_size(points);
    CLEANUP(free) struct chart_point *drawn = calloc(count + 1, sizeof *drawn);
    out->failed |= !drawn;
    if (!drawn || count == 0)
        return;
    struct summary summary = {0};
    struct chart chart = {
        .points = drawn,
        .count = points_read(series, drawn, &summary),
        .start = point_start(json_array_get(points, 0)),
        .end = point_end(series, count - 1),
        .columns = columns,
        .has_unicode = has_unicode,
    };
    heading_show(series, job, &chart, out);
    if (chart.count > 0) {
        chart_show(&chart, out);
        buffer_append_text(out, "\n");
        levels_show(series, &summary, &chart, out);
    }
    trust_show(&summary, &chart, out);
}

static void field_write(const json_t *point, const char *key, struct buffer *out)
{
    const json_t *number = json_object_get(point, key);
    buffer_append_text(out, ",");
    if (json_is_number(number))
        buffer_printf(out, "%.15g", json_number_value(number));
}

static void point_write(const json_t *point, const char *kind, struct buffer *out)
{
    static const char *const keys[] = {"value", "seconds", "min", "max", "coverage"};
    buffer_printf(out, "%" PRId64, point_start(point));
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        field_write(point, keys[i], out);
    buffer_printf(out, ",%s,%s\n", value_state_name(value_from_json(point).state), kind);
}

void series_write_csv(const json_t *series, struct buffer *out)
{
    const json_t *points = json_object_get(series, "points");
    int64_t step = step_of(series);
    const char *kind = is_count(series) ? "count" : "gauge";
    buffer_append_text(out, "time,value,seconds,min,max,coverage,state,kind\n");
    for (size_t i = 0; i < json_array_size(points); i++) {
        point_write(json_array_get(points, i), kind, out);
        int64_t next = point_start(json_array_get(points, i + 1));
        for (int64_t time = point_end(series, i); time + step <= next; time += step)
            buffer_printf(out, "%" PRId64 ",,0,,,0,not_recorded,%s\n", time, kind);
    }
}
