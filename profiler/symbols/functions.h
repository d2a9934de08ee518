/*
 * One pass over a file's symbol table, in constant memory. A small table is taken whole. From a
 * large one we take the functions that hold the wanted offsets, and the gaps that hold the rest.
 */
#pragma once

#include "profiler/symbols/elf.h"
#include "profiler/symbols/table.h"

struct offsets {
    uint64_t *values; /* ascending */
    size_t count;
};

/*
 * Fills an empty table from the symbols of `source`, which is `binary` or its debug file, and
 * from MiniDebugInfo if that has no .symtab. Returns how many symbols they have, or -errno.
 */
int64_t functions_read(const struct elf *binary, const struct elf *source, struct offsets wanted,
                       struct symbol_table *out);
