/* The dynamic symbols of a library that another process has loaded, read from its memory. */
#pragma once

#include "profiler/jvm/peek.h"

struct exports {
    uint64_t base;
    uint64_t hashes;
    uint64_t symbols;
    uint64_t strings;
};

/* `base` is where its first byte is. False unless it is 64-bit ELF with a GNU hash table. */
bool exports_open(struct peek *peek, uint64_t base, struct exports *out);

/* The symbol's address, or 0. */
uint64_t exports_find(struct peek *peek, const struct exports *exports, const char *name);
