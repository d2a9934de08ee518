#include "profiler/symbols/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/search.h"
#include "host/clock.h"
#include "model/profile.h"
#include "profiler/symbols/demangle.h"

enum {
    NAME_RAW = 'r',
    NAME_DEMANGLED = 'd',
    MAX_NESTING = 8, /* symbols that may lie between a function's start and an offset in it */
};

void symbol_table_deinit(struct symbol_table *table)
{
    free(table->symbols);
    buffer_deinit(&table->names);
    *table = (struct symbol_table){0};
}

size_t symbol_table_bytes(const struct symbol_table *table)
{
    return table->count * sizeof *table->symbols + table->names.capacity;
}

static const char *text_of(const struct symbol_table *table, const struct symbol *symbol)
{
    return table->names.data + symbol->name + 1;
}

static int name_add(struct symbol_table *table, char form, const char *text, uint32_t *out)
{
    size_t start = table->names.size;
    buffer_append(&table->names, &form, 1);
    buffer_put_text(&table->names, text);
    if (table->names.failed) {
        buffer_truncate(&table->names, start);
        return -ENOMEM;
    }
    *out = (uint32_t)start;
    return 0;
}

int symbol_table_add(struct symbol_table *table, uint64_t start, uint64_t size, const char *name)
{
    struct symbol symbol = {start, (uint32_t)MIN(size, UINT32_MAX), 0};
    if (name_add(table, NAME_RAW, name, &symbol.name) < 0)
        return -ENOMEM;
    struct symbol *slot = ARRAY_PUSH(table->symbols, table->count);
    if (!slot)
        return -ENOMEM;
    *slot = symbol;
    return 0;
}

/* Lower for "malloc" than for "__libc_malloc" or "__GI___libc_malloc", and last for a gap. */
static size_t obscurity(const char *name)
{
    if (!name[0])
        return SIZE_MAX;
    bool is_retired = strcmp(name, "cfree") == 0;
    return (strspn(name, "_") + is_retired) * (PROFILE_MAX_NAME + 1) + strlen(name);
}

static int compare_symbols(const void *left_symbol, const void *right_symbol, void *table)
{
    const struct symbol *left = left_symbol;
    const struct symbol *right = right_symbol;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    if (left->size != right->size)
        return left->size > right->size ? -1 : 1;
    size_t left_rank = obscurity(text_of(table, left));
    size_t right_rank = obscurity(text_of(table, right));
    if (left_rank != right_rank)
        return left_rank < right_rank ? -1 : 1;
    return strcmp(text_of(table, left), text_of(table, right));
}

void symbol_table_sort(struct symbol_table *table)
{
    if (table->count == 0)
        return;
    struct symbol *symbols = table->symbols;
    qsort_r(symbols, table->count, sizeof *symbols, compare_symbols, table);
    size_t kept = 1;
    for (size_t i = 1; i < table->count; i++)
        if (symbols[i].start != symbols[kept - 1].start ||
            symbols[i].size != symbols[kept - 1].size)
            symbols[kept++] = symbols[i];
    table->count = kept;
}

static struct symbol *symbol_at(const struct symbol_table *table, uint64_t offset)
{
    size_t after = SEARCH_FIRST(i, table->count, table->symbols[i].start > offset);
    for (size_t back = 1; back <= MIN(after, MAX_NESTING); back++) {
        struct symbol *symbol = &table->symbols[after - back];
        if (offset - symbol->start < symbol->size)
            return symbol;
    }
    return NULL;
}

/* Looks among the first `sorted_count` symbols. */
static bool has_range(const struct symbol_table *table, size_t sorted_count,
                      const struct symbol *symbol)
{
    struct symbol_table sorted = {.symbols = table->symbols, .count = sorted_count};
    const struct symbol *found = symbol_at(&sorted, symbol->start);
    return found && found->start == symbol->start && found->size == symbol->size;
}

static bool is_in_doubt(const struct symbol_table *table)
{
    return table->doubt_ns && clock_monotonic_ns() >= table->doubt_ns;
}

int symbol_table_merge(struct symbol_table *table, struct symbol_table *more)
{
    bool has_debug_file_come = table->doubt_ns && !more->doubt_ns;
    if (more->is_complete || has_debug_file_come || is_in_doubt(table))
        symbol_table_deinit(table);
    if (!table->doubt_ns)
        table->doubt_ns = more->doubt_ns;
    int status = 0;
    size_t sorted_count = table->count;
    for (size_t i = 0; i < more->count && status == 0; i++) {
        const struct symbol *symbol = &more->symbols[i];
        if (!has_range(table, sorted_count, symbol))
            status = symbol_table_add(table, symbol->start, symbol->size, text_of(more, symbol));
    }
    table->is_complete = more->is_complete && status == 0;
    symbol_table_sort(table);
    symbol_table_deinit(more);
    return status;
}

bool symbol_table_knows(const struct symbol_table *table, uint64_t offset)
{
    const struct symbol *symbol = symbol_at(table, offset);
    if (symbol && text_of(table, symbol)[0])
        return true;
    return (table->is_complete || symbol) && !is_in_doubt(table);
}

const char *symbol_table_name(struct symbol_table *table, uint64_t offset)
{
    struct symbol *symbol = symbol_at(table, offset);
    if (!symbol || !text_of(table, symbol)[0])
        return NULL;
    if (table->names.data[symbol->name] == NAME_RAW) {
        char plain[PROFILE_MAX_NAME + 1];
        table->names.data[symbol->name] = NAME_DEMANGLED;
        if (demangle(text_of(table, symbol), plain, sizeof plain))
            name_add(table, NAME_DEMANGLED, plain, &symbol->name);
    }
    return text_of(table, symbol);
}
