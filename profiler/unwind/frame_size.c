/*
 * One pass over the code follows the stack pointer. Compilers keep it the same at all of a
 * function's jumps, which gives its value where the pass cannot; a function that does not is
 * refused.
 */
#include "profiler/unwind/frame_size.h"

#include "profiler/unwind/x86_code.h"

enum {
    WORD_BYTES = 8,
    MAX_FRAME_BYTES = 1 << 24,
    NO_FRAME = -1,

    OP_ARITHMETIC = 0x81,
    OP_ARITHMETIC_BYTE = 0x83,
    OP_STORE = 0x89,
    OP_LOAD = 0x8b,
    OP_LEA = 0x8d,
    OP_RETURN = 0xc3,
    OP_LEAVE = 0xc9,
    OP_JUMP = 0xe9,
    OP_JUMP_BYTE = 0xeb,
    OP_INDIRECT = 0xff,
    VARIANT_ADD = 0,
    VARIANT_JUMP = 4,
    VARIANT_SUBTRACT = 5,
    VARIANT_PUSH = 6,
};

struct pass {
    int64_t size;      /* negative where there is no frame */
    int64_t jump_size; /* NO_FRAME until there has been a jump within the frame */
    uint8_t targets[FRAME_SIZE_MAX_CODE_BYTES / 8];
};

static bool is_move(const struct x86_instruction *step, unsigned from, unsigned into)
{
    return step->is_wide &&
           ((step->opcode == OP_STORE && step->reg == from && step->operand == into) ||
            (step->opcode == OP_LOAD && step->reg == into && step->operand == from));
}

/* Also a comparison, which is how a loop that probes a large frame ends. */
static bool may_set_stack_pointer(const struct x86_instruction *step)
{
    unsigned opcode = step->opcode;
    if (!step->is_wide)
        return false;
    if (opcode == OP_STORE || opcode == OP_ARITHMETIC || opcode == OP_ARITHMETIC_BYTE ||
        (opcode < 0x40 && opcode % 8 == 1))
        return step->operand == X86_RSP;
    if (opcode == OP_LOAD || opcode == OP_LEA || (opcode < 0x40 && opcode % 8 == 3))
        return step->reg == X86_RSP;
    return opcode == 0x87 && (step->reg == X86_RSP || step->operand == X86_RSP); /* xchg */
}

/* False if it moves the stack pointer by an amount that the code does not show. */
static bool growth_of(const struct x86_instruction *step, int64_t *out)
{
    unsigned opcode = step->opcode;
    bool is_push = (opcode & ~7U) == 0x50 || opcode == 0x68 || opcode == 0x6a ||
                   (opcode == OP_INDIRECT && step->variant == VARIANT_PUSH);
    *out = is_push ? WORD_BYTES : (opcode & ~7U) == 0x58 ? -WORD_BYTES : 0;
    if (!may_set_stack_pointer(step))
        return true;
    if (opcode == OP_LEA) {
        *out = -step->displacement;
        return step->base == X86_RSP;
    }
    *out = step->variant == VARIANT_ADD ? -step->immediate : step->immediate;
    return (opcode == OP_ARITHMETIC || opcode == OP_ARITHMETIC_BYTE) &&
           (step->variant == VARIANT_ADD || step->variant == VARIANT_SUBTRACT);
}

static bool stack_follow(struct pass *pass, const struct x86_instruction *step)
{
    int64_t growth = 0;
    if (is_move(step, X86_RSP, X86_RBP) || is_move(step, X86_RBP, X86_RSP))
        pass->size = 0;
    else if (step->opcode == OP_LEAVE)
        pass->size = NO_FRAME;
    else if (step->opcode == OP_LEA && step->reg == X86_RSP && step->base == X86_RBP)
        pass->size = -step->displacement;
    else if (!growth_of(step, &growth))
        return false;
    if (pass->size >= 0)
        pass->size += growth;
    return pass->size < MAX_FRAME_BYTES;
}

static bool jump_follow(struct pass *pass, const struct x86_instruction *step, size_t next)
{
    unsigned opcode = step->opcode;
    bool is_conditional = (opcode & ~15U) == 0x70 || (opcode & ~15U) == X86_TWO_BYTES + 0x80;
    bool is_jump = opcode == OP_JUMP || opcode == OP_JUMP_BYTE ||
                   (opcode == OP_INDIRECT && step->variant == VARIANT_JUMP);
    if ((is_conditional || is_jump) && pass->size >= 0) {
        if (pass->jump_size != NO_FRAME && pass->jump_size != pass->size)
            return false;
        pass->jump_size = pass->size;
        uint64_t target = next + (uint64_t)step->immediate;
        if (target < FRAME_SIZE_MAX_CODE_BYTES)
            pass->targets[target / 8] |= (uint8_t)(1 << target % 8);
    }
    if (is_jump || opcode == OP_RETURN)
        pass->size = pass->jump_size;
    return true;
}

int32_t frame_size_at(const uint8_t *code, size_t code_bytes, size_t offset)
{
    if (code_bytes > FRAME_SIZE_MAX_CODE_BYTES)
        return NO_FRAME;
    struct pass pass = {.size = NO_FRAME, .jump_size = NO_FRAME};
    struct cursor cursor = cursor_over(code, code_bytes);
    int64_t found = NO_FRAME;
    for (size_t at = 0; at < code_bytes;) {
        /* What comes before may be a call that never returns, with its arguments still pushed. */
        if (pass.targets[at / 8] >> at % 8 & 1)
            pass.size = pass.jump_size;
        if (at <= offset)
            found = pass.size;
        struct x86_instruction step;
        if (!x86_decode(&cursor, &step) || !stack_follow(&pass, &step))
            return NO_FRAME;
        at = code_bytes - cursor.left;
        if (!jump_follow(&pass, &step, at))
            return NO_FRAME;
    }
    return found < 0 || offset >= code_bytes ? NO_FRAME : (int32_t)found;
}
