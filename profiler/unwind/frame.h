/* A frame's registers, as far as they are known, and the copy of the stack that they point into. */
#pragma once

#include "base/cursor.h"
#include "profiler/unwind/machine.h"

struct registers {
    uint64_t known; /* a bit for each column */
    uint64_t values[MACHINE_COLUMNS];
};

struct stack_copy {
    uint64_t address;
    const uint8_t *bytes;
    size_t size;
};

/* What became of an attempt to find a value, or a caller. */
enum finding {
    FOUND,
    FOUND_NOTHING,
    FOUND_PAST_COPY,
};

/* A word that is further up than this is not taken to be on the same stack. */
#define STACK_MAX_BYTES (UINT64_C(1) << 30)

static inline bool registers_know(const struct registers *registers, uint64_t column)
{
    return column < MACHINE_COLUMNS && (registers->known >> column & 1);
}

static inline void registers_set(struct registers *registers, unsigned column, uint64_t value)
{
    registers->values[column] = value;
    registers->known |= column_bit(column);
}

static inline enum finding stack_read(const struct stack_copy *stack, uint64_t address,
                                      uint64_t *out)
{
    struct cursor cursor = cursor_over(stack->bytes, stack->size);
    uint64_t distance = address - stack->address;
    if (distance < stack->size)
        cursor_bytes(&cursor, distance);
    else
        cursor_fail(&cursor);
    *out = cursor_u64(&cursor);
    if (!cursor.failed)
        return FOUND;
    return distance < STACK_MAX_BYTES ? FOUND_PAST_COPY : FOUND_NOTHING;
}
