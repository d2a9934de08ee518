/* Rows of text in columns that fit a width. Add the columns, then the cells row by row. */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"

enum column_fit {
    FIT_WHOLE, /* a cell is never cut */
    FIT_CUT,   /* a cell may end in "..." */
    FIT_SPILL, /* for the first column: a long cell may get a line of its own */
};

struct column {
    const char *title; /* not owned */
    bool is_right;
    enum column_fit fit;
    int spare;           /* if they do not all fit, the highest are left out first; 0 never is */
    bool is_last_resort; /* a spare one that stays until texts are cut as far as they go */
    /* Set by table_show(). */
    int width;
    bool is_left_out;
};

/* It starts as {0}. Running out of memory shows in the buffer that it is shown in. */
struct table {
    struct column *columns;
    size_t column_count;
    struct buffer cells; /* each followed by a NUL */
};

void table_add_column(struct table *table, struct column column);

/* The text is made printable, and an empty one becomes "-". */
void table_add_cell(struct table *table, const char *format, ...) PRINTF_LIKE(2, 3);

/* Appends the titles and rows, within `width` if that is above 0 and can be done. */
void table_show(struct table *table, int width, struct buffer *out);

void table_deinit(struct table *table);
DEFINE_VALUE_CLEANUP(table_deinit, struct table)
