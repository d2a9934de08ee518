/* What a few bytes of HotSpot's x86-64 code tell about the stack. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CODE_BYTES_BEFORE = 48,
    CODE_BYTES_AFTER = 16,
};

/* Around an instruction. What lies outside its method is zeros. */
struct code_window {
    uint8_t bytes[CODE_BYTES_BEFORE + CODE_BYTES_AFTER];
};

/* How much of a compiled method's frame is on the stack. */
enum frame_stage {
    STAGE_BARE,     /* the return address alone */
    STAGE_PUSHED,   /* the caller's rbp too */
    STAGE_RESERVED, /* all of it, but the caller's rbp is still in its register */
    STAGE_WHOLE,
};

enum frame_stage stage_in_prologue(const struct code_window *window, uint32_t frame_bytes);
enum frame_stage stage_after_prologue(const struct code_window *window, uint32_t frame_bytes);

/* Whether the instruction before `address` is a call to somewhere from `begin` up to `end`. */
bool follows_call_into(const struct code_window *window, uint64_t address, uint64_t begin,
                       uint64_t end);
