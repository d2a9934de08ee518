/*
 * Cuts text into rows and cells, by RFC 4180 with any separator. A space for the separator stands
 * for any run of blanks. libcsv has neither that nor comments or line numbers, and the agent,
 * being the same program, would load it too (16 kB).
 */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/error.h"

enum {
    ROW_MAX_BYTES = 1 << 20,
};

/* A place in a text, which it does not own. Copy it to come back there. */
struct row_place {
    const char *next;
    unsigned line; /* from 1 */
    char separator;
};

/* It starts as {0}, and can be read into again and again. */
struct row {
    struct row_place start;
    bool is_comment; /* it starts with #, which is left out of its first cell */
    size_t count;    /* of cells, without the empty ones at the end */
    struct buffer text;
    struct buffer offsets;
};

/* Reads the next row that is not blank. Returns 1, 0 at the end, or a negative errno. */
int row_read(struct row_place *place, struct row *row, struct error *err);

/* Without its quotes and outer blanks; "" past the last. It lasts until the next row_read(). */
const char *row_cell(const struct row *row, size_t index);

/* The first cell that equals `text` in any case, or -1. */
int row_find(const struct row *row, const char *text);

void row_deinit(struct row *row);
DEFINE_VALUE_CLEANUP(row_deinit, struct row)
