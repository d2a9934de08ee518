#include "cli/detect/sheet.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/cleanup.h"
#include "base/text.h"

enum {
    MOST_TITLE_ROWS = 1000,
    SAMPLE_ROWS = 41,
    SAMPLE_CELLS = 32, /* the columns among which a time and a value are looked for */
    MOST_TIME_CELLS = 4,
    MOST_LISTED_TITLES = 12,
};

#define LEAST_EPOCH 1e8 /* 1973 */

/* The first rows that look like data when they are cut at one separator. */
struct sample {
    struct row_place rows[SAMPLE_ROWS];
    size_t count;
    size_t odd_cells; /* that look as if they held another separator */
};

static bool is_time_title(const char *title)
{
    static const char *const starts[] = {"time", "_time", "date", "epoch", "unix", "clock"};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
        if (strncasecmp(title, starts[i], strlen(starts[i])) == 0)
            return true;
    return strcasecmp(title, "ts") == 0;
}

static size_t kind_count(const struct row *row, enum cell_kind kind)
{
    size_t count = 0;
    for (size_t i = 0; i < MIN(row->count, SAMPLE_CELLS); i++)
        count += cell_kind(row_cell(row, i)) == kind;
    return count;
}

/* It has a time and a value, or a time and a gap. */
static bool is_data(const struct row *row)
{
    size_t numbers = kind_count(row, CELL_NUMBER);
    size_t times = numbers + kind_count(row, CELL_DATE);
    bool has_gap = kind_count(row, CELL_GAP) > 0 || row->offsets.size > row->count * sizeof(size_t);
    if (row->start.separator == ' ')
        has_gap = kind_count(row, CELL_GAP) > 0 && cell_kind(row_cell(row, 0)) != CELL_TEXT;
    return !row->is_comment && ((times >= 2 && numbers >= 1) || (times >= 1 && has_gap));
}

static int sample_take(struct row_place place, struct sample *out, struct error *err)
{
    CLEANUP(row_deinit) struct row row = {0};
    int status = 0;
    for (int i = 0; i < MOST_TITLE_ROWS + SAMPLE_ROWS && out->count < SAMPLE_ROWS; i++) {
        if ((status = row_read(&place, &row, err)) <= 0)
            break;
        if (!is_data(&row))
            continue;
        out->rows[out->count++] = row.start;
        for (size_t cell = 0; cell < MIN(row.count, 2); cell++)
            out->odd_cells += cell_kind(row_cell(&row, cell)) == CELL_TEXT;
    }
    return status;
}

/* Says what it can about a text in which no separator gives a row of data. */
static int table_refuse(const char *text, struct error *err)
{
    const char *first = text + strspn(text, " \t\n");
    if (*first && strchr("<{[", *first))
        return error_set(err, -EINVAL,
                         "this is %s, not CSV; export CSV, or use the output of `rrdtool fetch`",
                         *first == '<' ? "XML or HTML" : "JSON");
    struct row_place place = {text, 1, '\n'};
    for (const char *line = text; *line; place.line++) {
        int size = (int)MIN(strcspn(line, "\n"), 60);
        if (isdigit((unsigned char)line[strspn(line, " \t\"")]))
            return error_set(err, -EINVAL,
                             "line %u: \"%.*s\" is not a time and a value; write rows like "
                             "2025-12-24 14:05,1.9 or 1766581500,1.9",
                             place.line, size, line);
        line = strchrnul(line, '\n');
        line += *line != '\0';
    }
    const char *second = strchrnul(first, '\n');
    if (!second[strspn(second, " \t\n")])
        return error_set(err, -ENODATA, "too little data: there are no rows");
    return error_set(err, -EINVAL,
                     "no row has a time and a value; write rows like 2025-12-24 14:05,1.9");
}

static int separator_find(const char *text, struct sample *best, struct error *err)
{
    /* Of two that do as well, the earlier is less likely to be inside a number or a date. */
    const char *separators = "\t;,| ";
    int failure = 0;
    for (const char *separator = separators; *separator; separator++) {
        struct sample sample = {0};
        int status = sample_take((struct row_place){text, 1, *separator}, &sample, err);
        failure = status < 0 ? status : failure;
        if (sample.count > best->count ||
            (sample.count == best->count && sample.odd_cells < best->odd_cells))
            *best = sample;
    }
    if (best->count > 0)
        return 0;
    return failure < 0 ? failure : table_refuse(text, err);
}

/* A column that every row of data fills in the same way. */
static size_t key_column(const struct row *typical)
{
    for (enum cell_kind kind = CELL_DATE; kind >= CELL_NUMBER; kind--)
        for (size_t i = 0; i < MIN(typical->count, SAMPLE_CELLS); i++)
            if (cell_kind(row_cell(typical, i)) == kind)
                return i;
    return 0;
}

/* Above the data may be a title, details of the export, and rows of groups or units. 0 for those.
 */
static int header_rank(const struct row *row, const struct row *typical)
{
    if (kind_count(row, CELL_TEXT) == 0 || kind_count(row, CELL_DATE) > 0 ||
        strncasecmp(row_cell(row, 0), "sep=", 4) == 0)
        return 0;
    bool has_time_title = false;
    for (size_t i = 0; i < MIN(row->count, SAMPLE_CELLS); i++)
        has_time_title |= is_time_title(row_cell(row, i));
    bool is_spaced = row->start.separator == ' ';
    if (row->count == typical->count || (is_spaced && row->count + 1 == typical->count))
        return 2 + 2 * has_time_title;
    return row->count >= 2 && !row->is_comment && !is_spaced ? 1 + 2 * has_time_title : 0;
}

static int body_find(const char *text, const struct row *typical, struct sheet *sheet,
                     struct error *err)
{
    size_t key = key_column(typical);
    enum cell_kind kind = cell_kind(row_cell(typical, key));
    struct row_place place = {text, 1, typical->start.separator};
    struct row_place header = {.next = ""};
    CLEANUP(row_deinit) struct row row = {0};
    int status, best = 1;
    while ((status = row_read(&place, &row, err)) > 0) {
        const char *cell = row_cell(&row, key);
        /* A first row with a slip in its time must not pass for a title. */
        bool is_slip = isdigit((unsigned char)*cell) && row.count == typical->count &&
                       kind_count(&row, CELL_NUMBER) > 0 && row.start.separator != ' ';
        if (!row.is_comment && (is_slip || (cell_kind(cell) == kind && is_data(&row))))
            break;
        int rank = header_rank(&row, typical);
        if (rank >= best) {
            best = rank;
            header = row.start;
        }
    }
    sheet->body = row.start;
    if (status >= 0)
        status = row_read(&header, &sheet->header, err);
    sheet->header_shift = place.separator == ' ' && sheet->header.count + 1 == typical->count;
    return status;
}

const char *sheet_title(const struct sheet *sheet, size_t column)
{
    return column < sheet->header_shift ? ""
                                        : row_cell(&sheet->header, column - sheet->header_shift);
}

static int column_refuse(const struct sheet *sheet, size_t count, const char *wanted,
                         struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer titles = {0};
    for (size_t i = 0; i < MIN(sheet->header.count, MOST_LISTED_TITLES); i++)
        buffer_printf(&titles, "%s\"%.40s\"", i ? ", " : ", or one of ",
                      row_cell(&sheet->header, i));
    return error_set(err, -EINVAL, "there is no column \"%.60s\"; give a number from 1 to %zu%s%s",
                     wanted, count, buffer_text(&titles),
                     sheet->header.count > MOST_LISTED_TITLES ? " ..." : "");
}

static int column_look_up(const struct sheet *sheet, const struct row *typical, const char *wanted,
                          size_t *out, struct error *err)
{
    size_t count = MAX(typical->count, sheet->header.count + sheet->header_shift);
    int titled = row_find(&sheet->header, wanted);
    uint64_t number = 0;
    if (text_parse_u64(wanted, &number) == 0 && number >= 1 && number <= count)
        *out = number - 1;
    else if (titled >= 0)
        *out = (size_t)titled + sheet->header_shift;
    else
        return column_refuse(sheet, count, wanted, err);
    return 0;
}

/* The first column is the time, unless another is plainly a better one. */
static int time_rank(const struct sheet *sheet, const struct row *typical, size_t column)
{
    const char *cell = row_cell(typical, column);
    const char *title = sheet_title(sheet, column);
    double number;
    if (cell_kind(cell) == CELL_DATE)
        return 4 + is_time_title(title);
    if (!cell_time_number(cell, &number))
        return 0;
    bool is_epoch = number >= LEAST_EPOCH;
    if (is_epoch && is_time_title(title))
        return 5;
    /* R and pandas write the rows' numbers first, with no title. */
    bool is_index = sheet->header.count > 2 && !*title && !is_epoch;
    if (column == 0)
        return is_index ? 0 : 3;
    return 1 + is_epoch;
}

static struct time_text cells_join(const struct row *row, size_t first, size_t count)
{
    struct time_text joined;
    TEXT_COPY(joined.text, row_cell(row, first));
    for (size_t i = 1; i < count; i++) {
        size_t size = strlen(joined.text);
        snprintf(joined.text + size, sizeof joined.text - size, " %s", row_cell(row, first + i));
    }
    return joined;
}

struct time_text sheet_time(const struct sheet *sheet, const struct row *row)
{
    return cells_join(row, sheet->time_column, sheet->time_cells);
}

static int time_column_find(struct sheet *sheet, const struct row *typical, struct error *err)
{
    const char *wanted = sheet->options->time_column;
    if (wanted && column_look_up(sheet, typical, wanted, &sheet->time_column, err) < 0)
        return -EINVAL;
    for (size_t i = 1; !wanted && i < MIN(typical->count, SAMPLE_CELLS); i++)
        if (time_rank(sheet, typical, i) > time_rank(sheet, typical, sheet->time_column))
            sheet->time_column = i;
    size_t first = sheet->time_column;
    sheet->has_dates =
        sheet->options->time_unit_sec == 0 && cell_date_orders(row_cell(typical, first));
    size_t count = 1;
    while (sheet->has_dates && count < MOST_TIME_CELLS &&
           cell_kind(row_cell(typical, first + count)) == CELL_TEXT &&
           cell_date_orders(cells_join(typical, first, count + 1).text))
        count++;
    sheet->time_cells = count;
    return 0;
}

/* It has a number in some row of the sample, or a title and nothing but gaps. */
static bool can_hold_values(const struct sheet *sheet, const struct sample *sample, size_t column)
{
    CLEANUP(row_deinit) struct row row = {0};
    bool has_only_gaps = true;
    bool is_there = *sheet_title(sheet, column);
    for (size_t i = 0; i < sample->count; i++) {
        struct row_place place = sample->rows[i];
        if (place.next < sheet->body.next || row_read(&place, &row, NULL) <= 0)
            continue;
        enum cell_kind kind = cell_kind(row_cell(&row, column));
        if (kind == CELL_NUMBER)
            return true;
        has_only_gaps &= kind == CELL_GAP;
        is_there |= column < row.count;
    }
    return has_only_gaps && is_there;
}

static int value_column_find(struct sheet *sheet, const struct sample *sample,
                             const struct row *typical, struct error *err)
{
    const char *wanted = sheet->options->value_column;
    size_t *column = &sheet->value_column;
    size_t after = sheet->time_column + sheet->time_cells;
    if (wanted && column_look_up(sheet, typical, wanted, column, err) < 0)
        return -EINVAL;
    if (wanted && *column >= sheet->time_column && *column < after)
        return error_set(err, -EINVAL,
                         "column %zu has the times; give another --column or --time-column",
                         *column + 1);
    if (wanted)
        return 0;
    for (*column = after; *column < after + SAMPLE_CELLS; ++*column)
        if (can_hold_values(sheet, sample, *column))
            return 0;
    for (*column = sheet->time_column; (*column)-- > 0;)
        if (can_hold_values(sheet, sample, *column))
            return 0;
    *column = after;
    return 0;
}

int sheet_find(const char *text, const struct sheet_options *options, struct sheet *out,
               struct error *err)
{
    out->options = options;
    struct sample sample = {0};
    int status = separator_find(text, &sample, err);
    if (status < 0)
        return status;
    /* Titles and totals are at the ends, and a row with a gap may be short of cells. */
    CLEANUP(row_deinit) struct row typical = {0};
    struct row_place widest = sample.rows[sample.count / 2];
    size_t most = 0;
    for (size_t i = sample.count / 2; i <= sample.count * 3 / 4; i++) {
        struct row_place place = sample.rows[i];
        if (row_read(&place, &typical, NULL) > 0 && most < 2 && typical.count > most) {
            most = typical.count;
            widest = sample.rows[i];
        }
    }
    if ((status = row_read(&widest, &typical, err)) < 0 ||
        (status = body_find(text, &typical, out, err)) < 0 ||
        (status = time_column_find(out, &typical, err)) < 0)
        return status;
    return value_column_find(out, &sample, &typical, err);
}

static bool is_header_again(const struct sheet *sheet, const struct row *row)
{
    for (size_t i = 0; i < row->count; i++)
        if (strcmp(row_cell(row, i), row_cell(&sheet->header, i)) != 0)
            return false;
    return true;
}

int sheet_read_row(const struct sheet *sheet, struct row_place *place, struct row *row,
                   struct error *err)
{
    const char *series = sheet->options->series;
    int status;
    do
        status = row_read(place, row, err);
    while (status > 0 && (row->is_comment || is_header_again(sheet, row) ||
                          (series && row_find(row, series) < 0)));
    return status;
}

void sheet_deinit(struct sheet *sheet)
{
    row_deinit(&sheet->header);
}
