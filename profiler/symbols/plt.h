/* The stubs through which an x86-64 or arm64 binary calls other files. They have no symbols. */
#pragma once

#include "profiler/symbols/elf.h"

/* `symbol` is the number of the stub's target in the dynamic symbol table. */
typedef void plt_visit_fn(uint64_t address, size_t size, uint32_t symbol, void *context);

void plt_for_each(const struct elf *elf, plt_visit_fn *visit, void *context);
