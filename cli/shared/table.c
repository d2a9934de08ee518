#include "cli/shared/table.h"

#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "cli/shared/layout.h"

enum {
    EASY_WIDTH = 16, /* texts are cut to this before a column is left out */
    LEAST_WIDTH = 8,
};

void table_deinit(struct table *table)
{
    free(table->columns);
    buffer_deinit(&table->cells);
    *table = (struct table){0};
}

void table_add_column(struct table *table, struct column column)
{
    struct column *slot = ARRAY_PUSH(table->columns, table->column_count);
    if (slot)
        *slot = column;
    else
        table->cells.failed = true;
}

void table_add_cell(struct table *table, const char *format, ...)
{
    char text[256];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    text_make_printable(text);
    buffer_append(&table->cells, text[0] ? text : "-", MAX(strlen(text), 1) + 1);
}

/* The first cell if `cell` is NULL, and NULL after the last. */
static const char *cell_next(const struct table *table, const char *cell)
{
    size_t at = cell ? (size_t)(cell - table->cells.data) + strlen(cell) + 1 : 0;
    return at < table->cells.size ? table->cells.data + at : NULL;
}

static void columns_measure(struct table *table)
{
    for (size_t i = 0; i < table->column_count; i++)
        table->columns[i].width = show_width(table->columns[i].title);
    size_t i = 0;
    for (const char *cell = NULL; table->column_count && (cell = cell_next(table, cell));) {
        table->columns[i].width = MAX(table->columns[i].width, show_width(cell));
        i = (i + 1) % table->column_count;
    }
}

static int total_width(const struct table *table, int gap)
{
    int total = -gap;
    for (size_t i = 0; i < table->column_count; i++)
        total += table->columns[i].is_left_out ? 0 : table->columns[i].width + gap;
    return total;
}

/* Narrows the widest texts until the table fits, or none is wider than `least`. */
static void columns_narrow(struct table *table, int width, int gap, int least)
{
    while (total_width(table, gap) > width) {
        struct column *widest = NULL;
        for (size_t i = 0; i < table->column_count; i++) {
            struct column *column = &table->columns[i];
            if (column->fit != FIT_WHOLE && !column->is_left_out &&
                column->width > MAX(least, show_width(column->title)) &&
                (!widest || column->width >= widest->width))
                widest = column;
        }
        if (!widest)
            return;
        widest->width--;
    }
}

static bool column_leave_out(struct table *table, bool is_last_resort)
{
    struct column *sparest = NULL;
    for (size_t i = 0; i < table->column_count; i++) {
        struct column *column = &table->columns[i];
        if (column->spare > 0 && !column->is_left_out && column->is_last_resort == is_last_resort &&
            (!sparest || column->spare >= sparest->spare))
            sparest = column;
    }
    if (sparest)
        sparest->is_left_out = true;
    return sparest;
}

static bool columns_try(struct table *table, int width, int gap, int least)
{
    columns_measure(table);
    columns_narrow(table, width, gap, least);
    return total_width(table, gap) <= width;
}

/* Returns the gap between columns. */
static int columns_fit(struct table *table, int width)
{
    do {
        for (int gap = 2; gap >= 1; gap--)
            if (columns_try(table, width > 0 ? width : INT_MAX, gap, EASY_WIDTH))
                return gap;
    } while (column_leave_out(table, false));
    while (!columns_try(table, width, 1, LEAST_WIDTH) && column_leave_out(table, true))
        continue;
    return 1;
}

static void cell_show(const struct column *column, const char *text, int gap, struct buffer *out)
{
    int room = column->width - show_width(text);
    if (column->is_left_out)
        return;
    if (room < 0 && column->fit == FIT_SPILL)
        buffer_printf(out, "%s\n%*s", text, column->width, "");
    else if (column->is_right)
        buffer_printf(out, "%*s%s", room, "", text);
    else
        show_fitted(out, text, column->width, true);
    buffer_printf(out, "%*s", gap, "");
}

void table_show(struct table *table, int width, struct buffer *out)
{
    if (table->cells.failed) {
        out->failed = true;
        return;
    }
    int gap = columns_fit(table, width);
    for (size_t i = 0; i < table->column_count; i++)
        cell_show(&table->columns[i], table->columns[i].title, gap, out);
    show_line_end(out);
    size_t i = 0;
    for (const char *cell = NULL; table->column_count && (cell = cell_next(table, cell));) {
        cell_show(&table->columns[i], cell, gap, out);
        i = (i + 1) % table->column_count;
        if (i == 0)
            show_line_end(out);
    }
}
