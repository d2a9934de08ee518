#include "cli/detect/row.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"

static const char *blanks_skip(const char *at, char separator)
{
    while (*at == ' ' || (*at == '\t' && separator != '\t'))
        at++;
    return at;
}

static bool is_cell_end(char letter, char separator)
{
    return !letter || letter == '\n' || letter == separator || (letter == '\t' && separator == ' ');
}

/* Returns false if the quote is not closed within the longest row. */
static bool quoted_read(struct row_place *place, struct row *row)
{
    for (const char *at = place->next + 1; *at && at - row->start.next <= ROW_MAX_BYTES; at++) {
        if (*at == '"' && *++at != '"') {
            place->next = at;
            return true;
        }
        place->line += *at == '\n';
        buffer_append(&row->text, at, 1);
    }
    return false;
}

static void cell_end(struct row *row, size_t offset)
{
    buffer_append(&row->text, "", 1);
    if (row->text.failed)
        return;
    const char *cell = text_trim(row->text.data + offset);
    offset = (size_t)(cell - row->text.data);
    buffer_append(&row->offsets, &offset, sizeof offset);
    if (*cell)
        row->count = row->offsets.size / sizeof offset;
}

static int cell_read(struct row_place *place, struct row *row, struct error *err)
{
    size_t offset = row->text.size;
    place->next = blanks_skip(place->next, place->separator);
    if (*place->next == '"' && !row->is_comment && !quoted_read(place, row))
        return error_set(err, -EINVAL, "line %u: a quote is not closed", row->start.line);
    const char *end = place->next;
    while (!is_cell_end(*end, place->separator) && end - row->start.next <= ROW_MAX_BYTES)
        end++;
    if (end - row->start.next > ROW_MAX_BYTES)
        return error_set(err, -E2BIG, "line %u is longer than 1 MB; export fewer columns",
                         row->start.line);
    buffer_append(&row->text, place->next, (size_t)(end - place->next));
    place->next = end;
    cell_end(row, offset);
    return row->text.failed || row->offsets.failed ? error_no_memory(err) : 0;
}

static int line_read(struct row_place *place, struct row *row, struct error *err)
{
    row->start = *place;
    buffer_truncate(&row->text, 0);
    buffer_truncate(&row->offsets, 0);
    const char *first = blanks_skip(place->next, place->separator);
    row->is_comment = *first == '#';
    place->next = first + row->is_comment;
    for (char end = place->separator; end && end != '\n'; place->next += end != '\0') {
        int status = cell_read(place, row, err);
        if (status < 0)
            return status;
        end = *place->next;
    }
    place->line++;
    return 0;
}

int row_read(struct row_place *place, struct row *row, struct error *err)
{
    for (row->count = 0; row->count == 0 && *place->next;) {
        int status = line_read(place, row, err);
        if (status < 0)
            return status;
    }
    return row->count > 0;
}

const char *row_cell(const struct row *row, size_t index)
{
    if (index >= row->count)
        return "";
    size_t offset;
    memcpy(&offset, row->offsets.data + index * sizeof offset, sizeof offset);
    return row->text.data + offset;
}

int row_find(const struct row *row, const char *text)
{
    for (size_t i = 0; i < row->count; i++)
        if (strcasecmp(row_cell(row, i), text) == 0)
            return (int)i;
    return -1;
}

void row_deinit(struct row *row)
{
    buffer_deinit(&row->text);
    buffer_deinit(&row->offsets);
    *row = (struct row){0};
}
