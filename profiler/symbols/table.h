/*
 * What is known of one file's functions, by offset in the file: all of them, or the ones that were
 * asked for and the gaps that were hit. It starts as {0}. One thread at a time.
 */
#pragma once

#include "base/buffer.h"

struct symbol {
    uint64_t start;
    uint32_t size;
    uint32_t name; /* where it starts in `names` */
};

struct symbol_table {
    struct symbol *symbols;
    size_t count;
    struct buffer names; /* each a byte that tells whether it is demangled, then the text */
    bool is_complete;
    /* From then on, a debug file may have come for the offsets that have no name. 0 for never. */
    int64_t doubt_ns;
};

void symbol_table_deinit(struct symbol_table *table);
size_t symbol_table_bytes(const struct symbol_table *table);

/* An empty name marks a gap. Sort before the next look-up. */
int symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name);

/* Of the aliases of one function, only the best known is kept. */
void symbol_table_sort(struct symbol_table *table);

/* Moves everything in `more` into `table`, sorted. */
int symbol_table_merge(struct symbol_table *table, struct symbol_table *more);

/* Whether reading the file again could tell us nothing new about this offset. */
bool symbol_table_knows(const struct symbol_table *table, uint64_t offset);

/* The demangled name, valid until the next call on this table; or NULL. */
const char *symbol_table_name(struct symbol_table *table, uint64_t offset);
