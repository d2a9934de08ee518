/* The stubs through which an x86-64 binary calls other files. They have no symbols of their own. */
#pragma once

#include "profiler/symbols/elf.h"

enum {
    PLT_STUB_BYTES = 16
};

/* `symbol` is the number of the stub's target in the dynamic symbol table. */
typedef void plt_visit_fn(uint64_t address, uint32_t symbol, void *context);

void plt_for_each(const struct elf *elf, plt_visit_fn *visit, void *context);
