#include "cli/detect/trace.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "alerts/watch/policy.h"
#include "base/cleanup.h"
#include "base/text.h"
#include "cli/detect/spelling.h"
#include "cli/detect/timeline.h"

enum {
    MOST_FOOTER_ROWS = 10,
};

/* The columns of `perfgauge history --csv`; -1 for those that the file lacks. */
struct history_columns {
    int seconds;
    int coverage;
    int kind;
};

struct reader {
    const struct sheet *sheet;
    struct spelling spelling;
    struct history_columns history;
    struct trace *trace;
    char unit[24];      /* after each number */
    unsigned unit_line; /* where it was first seen, or 0 */
    /* The rows since the last one that had a time. They are a footer unless another follows. */
    size_t timeless_count;
    unsigned timeless_line;
    struct time_text timeless;
};

static struct history_columns history_columns_find(const struct sheet *sheet)
{
    const struct row *header = &sheet->header;
    struct history_columns found = {row_find(header, "seconds"), row_find(header, "coverage"),
                                    row_find(header, "kind")};
    bool is_history = found.seconds >= 0 && found.coverage >= 0 && row_find(header, "state") >= 0;
    int column = (int)sheet->value_column;
    if (is_history && column != found.seconds && column != found.coverage)
        return found;
    return (struct history_columns){-1, -1, -1};
}

/* History has no thousands marks, so either mark is a decimal one. */
static double history_number(const struct row *row, int column)
{
    const char *cell = row_cell(row, (size_t)column);
    double number;
    return cell_number(cell, strchr(cell, ',') ? ',' : '.', &number) ? number : 0;
}

/* A count is a sum over its point's seconds, and old points are longer than new ones. */
static int history_apply(struct reader *reader, const struct row *row, double *value,
                         struct error *err)
{
    const struct history_columns *columns = &reader->history;
    const char *kind = reader->sheet->options->kind;
    if (!kind && columns->kind < 0)
        return error_set(err, -EINVAL,
                         "this history has no column \"kind\"; give --kind count if the values are "
                         "sums over their seconds, or else --kind gauge");
    bool is_count = strcmp(kind ? kind : row_cell(row, (size_t)columns->kind), "count") == 0;
    double seconds = history_number(row, columns->seconds);
    reader->trace->is_rate |= is_count;
    if (seconds <= 0 || history_number(row, columns->coverage) < LEAST_COVERAGE)
        *value = NAN;
    else if (is_count)
        *value = isfinite(*value / seconds) ? *value / seconds : NAN;
    return 0;
}

/* Grafana's formatted export has "950 ms" and "1.2 s" in one column. */
static int unit_check(struct reader *reader, const struct row *row, const char *unit,
                      struct error *err)
{
    if (reader->unit_line == 0) {
        reader->unit_line = row->start.line;
        TEXT_COPY(reader->unit, unit);
    }
    if (strncmp(unit, reader->unit, sizeof reader->unit - 1) == 0)
        return 0;
    return error_set(err, -EINVAL,
                     "line %u: \"%.60s\" has another unit than the value on line %u; export plain "
                     "numbers, without formatting",
                     row->start.line, row_cell(row, reader->sheet->value_column),
                     reader->unit_line);
}

static int value_refuse(const struct reader *reader, const struct row *row, struct error *err)
{
    const char *cell = row_cell(row, reader->sheet->value_column);
    bool wants_point = reader->spelling.decimal_mark == '.';
    double number;
    if (cell_number(cell, wants_point ? ',' : '.', &number))
        return error_set(err, -EINVAL,
                         "line %u: \"%.60s\" has no decimal %s, as this column is read; write all "
                         "its numbers one way, or check --decimal",
                         row->start.line, cell, wants_point ? "point" : "comma");
    return error_set(err, -EINVAL,
                     "line %u: \"%.60s\" in column %zu is not a number; empty it to make a gap, or "
                     "choose another --column",
                     row->start.line, cell, reader->sheet->value_column + 1);
}

static int value_read(struct reader *reader, const struct row *row, double *out, struct error *err)
{
    const struct sheet *sheet = reader->sheet;
    const char *cell = row_cell(row, sheet->value_column);
    size_t titles = sheet->header.offsets.size / sizeof(size_t);
    if (sheet->body.separator == ',' && titles > sheet->value_column && row->count > titles &&
        isdigit((unsigned char)*row_cell(row, sheet->value_column + 1)))
        return error_set(err, -EINVAL,
                         "line %u has %zu cells and the header has %zu; if \"%.30s,%.30s\" is one "
                         "number, quote it or separate the columns with ;",
                         row->start.line, row->count, titles, cell,
                         row_cell(row, sheet->value_column + 1));
    *out = NAN;
    if (cell_is_gap(cell))
        return 0;
    const char *unit = cell_number(cell, reader->spelling.decimal_mark, out);
    if (!unit)
        return value_refuse(reader, row, err);
    int status = unit_check(reader, row, unit, err);
    return status < 0 || reader->history.seconds < 0 ? status
                                                     : history_apply(reader, row, out, err);
}

static int timeless_refuse(const struct reader *reader, struct error *err)
{
    const char *text = reader->timeless.text;
    if (reader->sheet->has_dates && cell_date_orders(text))
        return error_set(err, -EINVAL,
                         "line %u: \"%s\" has its day and month in another order than this column "
                         "is read in; write all its dates one way, or check --date-order",
                         reader->timeless_line, text);
    return error_set(err, -EINVAL,
                     "line %u: \"%s\" in column %zu is not a time; write them all like "
                     "2025-12-24 14:05, with a zone as +01:00, or all as epoch seconds, or choose "
                     "another --time-column",
                     reader->timeless_line, text, reader->sheet->time_column + 1);
}

static int timeless_keep(struct reader *reader, const struct row *row, const struct time_text *time,
                         struct error *err)
{
    if (reader->timeless_count++ == 0) {
        reader->timeless_line = row->start.line;
        reader->timeless = *time;
    }
    bool is_date = reader->sheet->has_dates && cell_date_orders(time->text);
    return is_date || reader->timeless_count > MOST_FOOTER_ROWS ? timeless_refuse(reader, err) : 0;
}

static int row_take(struct reader *reader, const struct row *row, struct error *err)
{
    struct trace *trace = reader->trace;
    struct time_text time = sheet_time(reader->sheet, row);
    struct date date = {0};
    double number = 0;
    if (reader->sheet->has_dates ? !cell_date(time.text, reader->spelling.date_order, &date)
                                 : !cell_time_number(time.text, &number))
        return timeless_keep(reader, row, &time, err);
    if (reader->timeless_count > 0)
        return timeless_refuse(reader, err);
    if (trace->count == TRACE_MAX_ROWS)
        return error_set(err, -EFBIG, "more than %d rows; export a shorter time or a longer step",
                         TRACE_MAX_ROWS);
    struct trace_row *added = ARRAY_PUSH(trace->rows, trace->count);
    if (!added)
        return error_no_memory(err);
    *added = (struct trace_row){.time = number, .start = row->start.next, .line = row->start.line};
    int status = reader->sheet->has_dates ? timeline_place(added, &date, err) : 0;
    return status < 0 ? status : value_read(reader, row, &added->value, err);
}

static int rows_take(struct reader *reader, struct error *err)
{
    CLEANUP(row_deinit) struct row row = {0};
    struct row_place place = reader->sheet->body;
    int status;
    while ((status = sheet_read_row(reader->sheet, &place, &row, err)) > 0)
        if ((status = row_take(reader, &row, err)) < 0)
            return status;
    if (status < 0 || reader->timeless_count == 0)
        return status;
    if (reader->trace->count == 0)
        return timeless_refuse(reader, err);
    buffer_printf(&reader->trace->notes, "line %u: \"%s\" is not a time, so the data ends there\n",
                  reader->timeless_line, reader->timeless.text);
    return 0;
}

static void title_choose(struct trace *trace, const struct sheet *sheet)
{
    const char *series = sheet->options->series;
    const char *title = series ? series : sheet_title(sheet, sheet->value_column);
    if (*title)
        TEXT_COPY(trace->title, title);
    else
        snprintf(trace->title, sizeof trace->title, "column %zu", sheet->value_column + 1);
    text_make_printable(trace->title);
    if (!sheet->options->time_column && !sheet->options->value_column &&
        (sheet->time_column != 0 || sheet->value_column != sheet->time_cells))
        buffer_printf(&trace->notes,
                      "times are from column %zu and values from column %zu; --time-column and "
                      "--column choose others\n",
                      sheet->time_column + 1, sheet->value_column + 1);
}

int trace_read(const char *text, const struct sheet_options *options, struct trace *out,
               struct error *err)
{
    CLEANUP(sheet_deinit) struct sheet sheet = {0};
    struct reader reader = {.sheet = &sheet, .trace = out};
    int status = sheet_find(text, options, &sheet, err);
    if (status < 0 || (status = spelling_find(&sheet, &reader.spelling, &out->notes, err)) < 0)
        return status;
    title_choose(out, &sheet);
    reader.history = history_columns_find(&sheet);
    if (options->kind && reader.history.seconds < 0)
        return error_set(err, -EINVAL, "--kind is for the values of `perfgauge history --csv`");
    if ((status = rows_take(&reader, err)) < 0)
        return status;
    if (out->count == 0 && options->series)
        return error_set(err, -ENODATA, "no row has a cell \"%.200s\"; check --series",
                         options->series);
    return timeline_order(out, &sheet, err);
}

void trace_deinit(struct trace *trace)
{
    free(trace->rows);
    buffer_deinit(&trace->notes);
    *trace = (struct trace){0};
}
