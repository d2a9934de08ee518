/*
 * Where the code lay in a binary, when only its debug file is at hand. objcopy --only-keep-debug
 * keeps the addresses of segments and sections, but not their offsets in the file.
 */
#pragma once

#include "profiler/symbols/elf.h"

/* Whether the file's own code segments give the offsets. */
bool layout_is_intact(const struct elf *elf);

/*
 * Works the offsets out again, for the layouts that linkers make by default: headers, read-only
 * data, then one code segment. False for any other, such as a linker script's.
 */
bool layout_restore(struct elf *debug);
