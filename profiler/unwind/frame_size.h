/*
 * How far the stack pointer is below the frame pointer, at one place in an x86-64 function. Of a
 * blocked thread only the former is known, and the rules of such a function go by the latter.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
    FRAME_SIZE_MAX_CODE_BYTES = 32 << 10
};

/*
 * In bytes, before the instruction that holds `offset`. `code` is the whole function. Negative if
 * the code leaves any doubt, as with alloca() or an aligned stack.
 */
int32_t frame_size_at(const uint8_t *code, size_t code_bytes, size_t offset);
