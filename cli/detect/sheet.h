/* Finds the table in a text, and walks its rows. Messages leave the file's name to the caller. */
#pragma once

#include "base/cleanup.h"
#include "cli/detect/cell.h"
#include "cli/detect/row.h"

/* What the user says about the file. Whatever is NULL or 0 is found from the file. */
struct sheet_options {
    const char *time_column; /* a name, or a number from 1 */
    const char *value_column;
    const char *series; /* keeps the rows that have this in a cell */
    char decimal_mark;
    enum date_order date_order;
    double time_unit_sec; /* of times that are numbers */
    const char *kind;     /* "count" or "gauge", for the CSV of `perfgauge history` */
};

/* It starts as {0}, and points into the text and the options. */
struct sheet {
    const struct sheet_options *options;
    struct row_place body; /* the first row of data */
    struct row header;     /* it has no cells if there is none */
    size_t header_shift;   /* 1 where the first column has no title, as rrdtool writes it */
    size_t time_column;    /* from 0 */
    size_t time_cells;     /* a date, its time of day and "PM" may each have a cell */
    size_t value_column;
    bool has_dates; /* else its times are numbers */
};

/* -ENODATA if there is nothing, or only a header. */
int sheet_find(const char *text, const struct sheet_options *options, struct sheet *out,
               struct error *err);

/* Like row_read(), but passes over comments, repeated headers and the rows of other series. */
int sheet_read_row(const struct sheet *sheet, struct row_place *place, struct row *row,
                   struct error *err);

struct time_text {
    char text[80];
};
struct time_text sheet_time(const struct sheet *sheet, const struct row *row);

/* "" if it has none. */
const char *sheet_title(const struct sheet *sheet, size_t column);

void sheet_deinit(struct sheet *sheet);
DEFINE_VALUE_CLEANUP(sheet_deinit, struct sheet)
