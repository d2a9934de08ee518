#include "profiler/jvm/instructions.h"

#include <string.h>

enum {
    PUSH_RBP = 0x55,
    POP_RBP = 0x5d,
    RETURN = 0xc3,
    LEAVE = 0xc9,
    CALL = 0xe8,
    JUMP = 0xe9,
    ADD_TO_RSP = 0xc4,
    SUBTRACT_FROM_RSP = 0xec,
    WORD_BYTES = 8,
    LONGEST_EPILOGUE_BYTES = 24,
};

#define HAS(at, text) (memcmp((at), (text), sizeof(text) - 1) == 0)

static int32_t number_at(const uint8_t *at)
{
    int32_t number;
    memcpy(&number, at, sizeof number);
    return number;
}

/* Whether the instruction that ends at `end` moves rsp by so many bytes. */
static bool moves_rsp(const uint8_t *end, uint8_t operation, uint32_t bytes)
{
    return (HAS(end - 4, "\x48\x83") && end[-2] == operation && end[-1] == bytes) ||
           (HAS(end - 7, "\x48\x81") && end[-5] == operation &&
            (uint32_t)number_at(end - 4) == bytes);
}

enum frame_stage stage_in_prologue(const struct code_window *window, uint32_t frame_bytes)
{
    const uint8_t *here = window->bytes + CODE_BYTES_BEFORE;
    for (const uint8_t *end = here; end >= window->bytes + 7; end--)
        if (moves_rsp(end, SUBTRACT_FROM_RSP, frame_bytes - 2 * WORD_BYTES))
            return STAGE_WHOLE;
        else if (moves_rsp(end, SUBTRACT_FROM_RSP, frame_bytes - WORD_BYTES))
            return end == here ? STAGE_RESERVED : STAGE_WHOLE;
    bool has_set_rbp = HAS(here - 4, "\x55\x48\x8b\xec") || HAS(here - 4, "\x55\x48\x89\xe5");
    return here[-1] == PUSH_RBP || has_set_rbp ? STAGE_PUSHED : STAGE_BARE;
}

/* The length of an instruction that can stand between leaving a frame and returning, or 0. */
static size_t check_length(const uint8_t *at)
{
    if (HAS(at, "\x49\x3b\x67") || HAS(at, "\x4d\x8b\x57")) /* rsp or r10, and the thread's word */
        return 4;
    if (HAS(at, "\x49\x3b\xa7") || HAS(at, "\x4d\x8b\x97"))
        return 7;
    if (HAS(at, "\x49\x83\x7f") || HAS(at, "\x41\xf6\x47")) /* an exception, or a safepoint */
        return 5;
    if (HAS(at, "\x49\x81\x7f"))
        return 8;
    if (HAS(at, "\x0f\x87") || HAS(at, "\x0f\x85"))
        return 6;
    return HAS(at, "\x41\x85\x02") ? 3 : 0;
}

static bool has_left_frame(const uint8_t *here, uint32_t frame_bytes)
{
    for (const uint8_t *end = here; end > here - LONGEST_EPILOGUE_BYTES; end--) {
        bool has_popped =
            end[-1] == POP_RBP && moves_rsp(end - 1, ADD_TO_RSP, frame_bytes - 2 * WORD_BYTES);
        if (!has_popped && (end[-1] != LEAVE || !check_length(end)))
            continue;
        const uint8_t *at = end;
        while (at < here && check_length(at))
            at += check_length(at);
        if (at == here)
            return true;
    }
    return false;
}

/* A method calls the interpreter through a stub of its own, which loads rbx and jumps. */
static bool is_in_call_stub(const uint8_t *here)
{
    return (HAS(here, "\x48\xbb") && here[10] == JUMP) ||
           (HAS(here - 10, "\x48\xbb") && here[0] == JUMP);
}

enum frame_stage stage_after_prologue(const struct code_window *window, uint32_t frame_bytes)
{
    const uint8_t *here = window->bytes + CODE_BYTES_BEFORE;
    if (here[0] == POP_RBP)
        return STAGE_PUSHED;
    const uint8_t *last = here + (HAS(here, "\x49\x83\x7f") ? 5 : 0);
    bool is_returning = here[0] == RETURN || (HAS(last, "\x0f\x85") && last[6] == RETURN);
    bool is_bare = is_returning || HAS(here, "\x49\x3b\x67") || HAS(here, "\x49\x3b\xa7") ||
                   has_left_frame(here, frame_bytes) || is_in_call_stub(here);
    return is_bare ? STAGE_BARE : STAGE_WHOLE;
}

bool follows_call_into(const struct code_window *window, uint64_t address, uint64_t begin,
                       uint64_t end)
{
    const uint8_t *here = window->bytes + CODE_BYTES_BEFORE;
    uint64_t target = 0;
    if (HAS(here - 13, "\x49\xba") && HAS(here - 3, "\x41\xff\xd2")) /* by way of r10 */
        memcpy(&target, here - 11, sizeof target);
    else if (here[-5] == CALL)
        target = address + (uint64_t)(int64_t)number_at(here - 4);
    return target >= begin && target < end;
}
