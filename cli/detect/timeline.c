#include "cli/detect/timeline.h"

#include <math.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/moment.h"

#define DAY_SEC 86400.0
#define LATEST_SEC 1e11 /* the year 5138; a larger number has a smaller unit */

/* In a spreadsheet's days, which count from the end of 1899. */
enum {
    SERIAL_1970 = 25569,
    SERIAL_1990 = 32874,
    SERIAL_2100 = 73051,
};

int timeline_place(struct trace_row *row, const struct date *date, struct error *err)
{
    if (date->count == 0)
        return error_set(err, -EINVAL,
                         "line %u: there was no such time here, as the clocks went forward; name "
                         "the file's zone, as in `TZ=UTC perfgauge detect ...`",
                         row->line);
    row->time = (double)date->moments[0] + date->fraction;
    row->again_sec = date->count == 2 ? (int)(date->moments[1] - date->moments[0]) : 0;
    return 0;
}

static int double_compare(const void *left, const void *right)
{
    double one = *(const double *)left, other = *(const double *)right;
    return (one > other) - (one < other);
}

static int step_find(struct trace *trace, struct error *err)
{
    CLEANUP(free) double *steps = calloc(trace->count + 1, sizeof *steps);
    if (!steps)
        return error_no_memory(err);
    size_t count = 0;
    for (size_t i = 1; i < trace->count; i++)
        if (trace->rows[i].time != trace->rows[i - 1].time)
            steps[count++] = fabs(trace->rows[i].time - trace->rows[i - 1].time);
    qsort(steps, count, sizeof *steps, double_compare);
    trace->step_sec = steps[count / 2];
    return 0;
}

/* Sets `unit_sec` if the times are a spreadsheet's days, which look like elapsed seconds. */
static int days_find(struct trace *trace, double *unit_sec, struct error *err)
{
    double least = INFINITY, most = 0;
    for (size_t i = 0; i < trace->count; i++) {
        least = MIN(least, trace->rows[i].time);
        most = MAX(most, trace->rows[i].time);
    }
    if (trace->count < 2 || least < SERIAL_1990 || most > SERIAL_2100)
        return 0;
    double step = (most - least) / (double)(trace->count - 1);
    const struct trace_row *first = trace->rows;
    if (step >= 1 && step <= 7)
        return error_set(err, -EINVAL,
                         "line %u: %.15g may be seconds or a spreadsheet's date; give --time-unit "
                         "s or --time-unit days",
                         first->line, first->time);
    if (step < 1) {
        *unit_sec = DAY_SEC;
        buffer_printf(&trace->notes,
                      "line %u: %.15g is read as a spreadsheet's date; if it is seconds, give "
                      "--time-unit s\n",
                      first->line, first->time);
    }
    return 0;
}

static int number_convert(struct trace_row *row, double unit_sec, struct error *err)
{
    double written = row->time;
    if (unit_sec == DAY_SEC)
        row->time = round((written - SERIAL_1970) * DAY_SEC);
    else if (unit_sec > 0)
        row->time = written / round(1 / unit_sec);
    for (int i = 0; unit_sec == 0 && i < 3 && row->time >= LATEST_SEC; i++)
        row->time /= 1000;
    if (row->time < 0 || row->time >= LATEST_SEC)
        return error_set(err, -EINVAL, "line %u: the time %.15g is %s", row->line, written,
                         row->time < 0 ? "before 1970" : "too large; check --time-unit");
    if (unit_sec != DAY_SEC)
        return 0;
    struct date date = {0};
    date.count = moment_find((int64_t)row->time, date.moments);
    return timeline_place(row, &date, err);
}

static int numbers_convert(struct trace *trace, double unit_sec, struct error *err)
{
    int status = unit_sec > 0 ? 0 : days_find(trace, &unit_sec, err);
    for (size_t i = 0; status == 0 && i < trace->count; i++)
        status = number_convert(&trace->rows[i], unit_sec, err);
    return status;
}

static void oldest_put_first(struct trace *trace)
{
    struct trace_row *rows = trace->rows;
    size_t rises = 0, falls = 0;
    for (size_t i = 1; i < trace->count; i++) {
        rises += rows[i].time > rows[i - 1].time;
        falls += rows[i].time < rows[i - 1].time;
    }
    for (size_t i = 0; falls > rises && i < trace->count / 2; i++) {
        struct trace_row first = rows[i];
        rows[i] = rows[trace->count - 1 - i];
        rows[trace->count - 1 - i] = first;
    }
}

/* In the hour that came twice, the rows after the step back are of its second time. */
static void repeated_hour_unfold(struct trace *trace)
{
    struct trace_row *rows = trace->rows;
    for (size_t i = 1; i < trace->count; i++) {
        double back = rows[i - 1].time - rows[i].time;
        bool is_hourly = i > 1 && rows[i - 1].time - rows[i - 2].time >= rows[i].again_sec;
        if ((back > 0 && back <= 2 * rows[i].again_sec) || (back == 0 && is_hourly))
            rows[i].time += rows[i].again_sec;
    }
}

static void gaps_drop(struct trace *trace)
{
    size_t kept = 0;
    for (size_t i = 0; i < trace->count; i++)
        if (!isnan(trace->rows[i].value))
            trace->rows[kept++] = trace->rows[i];
    trace->gaps = trace->count - kept;
    trace->count = kept;
}

static int row_compare(const void *left, const void *right)
{
    const struct trace_row *one = left, *other = right;
    int order = double_compare(&one->time, &other->time);
    return order ? order : (one->line > other->line) - (one->line < other->line);
}

static void rows_sort(struct trace *trace)
{
    for (size_t i = 1; i < trace->count; i++) {
        if (trace->rows[i].time < trace->rows[i - 1].time) {
            qsort(trace->rows, trace->count, sizeof *trace->rows, row_compare);
            return;
        }
    }
}

/* Two rows of one time that differ in a name are of two series, and their mix means nothing. */
static int names_check(const struct sheet *sheet, const struct trace_row *pair, struct error *err)
{
    CLEANUP(row_deinit) struct row one = {0}, other = {0};
    char separator = sheet->body.separator;
    if (row_read(&(struct row_place){pair[0].start, 1, separator}, &one, NULL) < 0 ||
        row_read(&(struct row_place){pair[1].start, 1, separator}, &other, NULL) < 0)
        return error_no_memory(err);
    for (size_t i = 0; i < one.count; i++) {
        const char *name = row_cell(&one, i), *other_name = row_cell(&other, i);
        if (cell_kind(name) == CELL_TEXT && *other_name && strcmp(name, other_name) != 0)
            return error_set(err, -EINVAL,
                             "lines %u and %u have the same time, for \"%.200s\" and \"%.200s\"; "
                             "choose one with --series NAME",
                             pair[0].line, pair[1].line, name, other_name);
    }
    return 0;
}

static int repeats_check(struct trace *trace, const struct sheet *sheet, struct error *err)
{
    const struct trace_row *pair = NULL;
    size_t count = 0;
    for (const struct trace_row *row = trace->rows; row + 1 < trace->rows + trace->count; row++)
        if (row[0].time == row[1].time && row[0].value != row[1].value && count++ == 0)
            pair = row;
    if (!pair)
        return 0;
    buffer_printf(&trace->notes,
                  "lines %u and %u have the same time, and such rows (%zu) are all kept; if "
                  "they are of several series give --series, and if the clocks went back set TZ\n",
                  pair[0].line, pair[1].line, count);
    return count > trace->count / 20 ? names_check(sheet, pair, err) : 0;
}

/* Exports that overlap have the same rows twice, and those must not count twice as lasting. */
static void copies_drop(struct trace *trace)
{
    struct trace_row *rows = trace->rows;
    size_t kept = MIN(trace->count, 1);
    for (size_t i = 1; i < trace->count; i++)
        if (rows[i].time != rows[kept - 1].time || rows[i].value != rows[kept - 1].value)
            rows[kept++] = rows[i];
    trace->count = kept;
}

int timeline_order(struct trace *trace, const struct sheet *sheet, struct error *err)
{
    int status = sheet->has_dates ? 0 : numbers_convert(trace, sheet->options->time_unit_sec, err);
    if (status < 0)
        return status;
    oldest_put_first(trace);
    repeated_hour_unfold(trace);
    gaps_drop(trace);
    rows_sort(trace);
    if (trace->count > 0 && (status = repeats_check(trace, sheet, err)) < 0)
        return status;
    copies_drop(trace);
    return step_find(trace, err);
}
