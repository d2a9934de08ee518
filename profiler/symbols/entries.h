/* Where a function begins in a file, by its name. */
#pragma once

#include "base/text.h"
#include "profiler/symbols/elf.h"

enum {
    MAX_ENTRIES = 4 /* as many breakpoints as most CPUs have */
};

struct entries {
    uint64_t offsets[MAX_ENTRIES]; /* in the file */
    size_t count;
    bool has_more;
    bool is_indirect; /* the symbol is not the function, but code that picks one at load time */
};

/*
 * `name` is a symbol, or the name that we show for it. Without parameters it takes all overloads,
 * and it takes the compiler's whole copies, such as `step.constprop.0`. The symbols are those of
 * `source`, which is `binary` or its debug file. `nearest` may be NULL, which is much faster.
 */
struct entries entries_find(const struct elf *binary, const struct elf *source, const char *name,
                            struct suggestion *nearest);

/* Whether the program itself calls what loads a library or starts another program. */
bool entries_may_come_later(const struct elf *program);
