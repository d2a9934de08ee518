/*
 * The functions of the kernel and its modules, read once and kept packed at about 16 bytes each.
 *
 * kallsyms gives no sizes. A function ends where the next symbol of its owner starts, and the last
 * of a module at the end of its page. What else is listed, such as BPF programs, lies among code
 * that is not, so it is left out. It starts as {0}. One thread at a time.
 */
#pragma once

#include "base/buffer.h"

enum {
    KALLSYMS_MAX_FUNCTIONS = 1 << 19,
    KALLSYMS_MAX_NAME = 255,
};

struct kallsyms {
    struct buffer packed;
    struct buffer blocks;
    struct buffer modules; /* their names, end to end */
    size_t count;
    uint64_t dropped;
    uint64_t core_start; /* the kernel's own code, which never changes */
    uint64_t core_end;
};

struct kernel_function {
    char name[KALLSYMS_MAX_NAME + 1];
    const char *module; /* such as "[xfs]"; empty for the kernel itself */
};

/* Replaces what the table held. -EACCES if the addresses are hidden from us. */
int kallsyms_load(struct kallsyms *table, const char *path);
void kallsyms_deinit(struct kallsyms *table);

bool kallsyms_find(const struct kallsyms *table, uint64_t address, struct kernel_function *out);
