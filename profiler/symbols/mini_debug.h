/*
 * MiniDebugInfo: a small ELF file, packed with xz into the section .gnu_debugdata, that holds the
 * functions which .dynsym lacks. Red Hat's and Fedora's packages have it.
 */
#pragma once

#include "profiler/symbols/elf.h"

enum {
    MINI_DEBUG_MAX_BYTES = 16 << 20, /* unpacked */
};

/* Unpacks it into memory, which closing `out` frees. -ENOENT if there is none. */
int mini_debug_open(const struct elf *binary, struct elf *out);
