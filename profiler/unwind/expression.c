#include "profiler/unwind/expression.h"

#include "profiler/unwind/numbers.h"

enum {
    MAX_OPERANDS = 16
};

enum operation {
    OP_DEREF = 0x06,
    OP_CONST1U = 0x08,
    OP_CONST1S = 0x09,
    OP_CONST2U = 0x0a,
    OP_CONSTS = 0x11,
    OP_DUP = 0x12,
    OP_DROP = 0x13,
    OP_AND = 0x1a,
    OP_MINUS = 0x1c,
    OP_MUL = 0x1e,
    OP_OR = 0x21,
    OP_PLUS = 0x22,
    OP_PLUS_UCONST = 0x23,
    OP_SHL = 0x24,
    OP_SHR = 0x25,
    OP_GE = 0x2a,
    OP_LT = 0x2d,
    OP_LIT0 = 0x30,
    OP_LIT31 = 0x4f,
    OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f,
    OP_BREGX = 0x92,
    OP_NOP = 0x96,
};

/* Whatever goes wrong fails `code`, which ends the evaluation. */
struct evaluation {
    struct cursor code;
    const struct registers *registers;
    const struct stack_copy *stack;
    enum finding failure;
    size_t depth;
    uint64_t operands[MAX_OPERANDS];
};

static void push(struct evaluation *state, uint64_t value)
{
    if (state->depth < MAX_OPERANDS)
        state->operands[state->depth++] = value;
    else
        cursor_fail(&state->code);
}

static uint64_t pop(struct evaluation *state)
{
    if (state->depth > 0)
        return state->operands[--state->depth];
    cursor_fail(&state->code);
    return 0;
}

static uint64_t combine(struct evaluation *state, uint8_t operation)
{
    uint64_t right = pop(state);
    uint64_t left = pop(state);
    switch (operation) {
    case OP_AND:
        return left & right;
    case OP_MINUS:
        return left - right;
    case OP_MUL:
        return left * right;
    case OP_OR:
        return left | right;
    case OP_PLUS:
        return left + right;
    case OP_SHL:
        return right < 64 ? left << right : 0;
    case OP_SHR:
        return right < 64 ? left >> right : 0;
    case OP_GE:
        return (int64_t)left >= (int64_t)right;
    case OP_LT:
        return (int64_t)left < (int64_t)right;
    default:
        cursor_fail(&state->code);
        return 0;
    }
}

static uint64_t register_plus_offset(struct evaluation *state, uint64_t column)
{
    if (registers_know(state->registers, column))
        return state->registers->values[column] + number_read_signed(&state->code);
    cursor_fail(&state->code);
    return 0;
}

static uint64_t dereference(struct evaluation *state)
{
    uint64_t value;
    enum finding finding = stack_read(state->stack, pop(state), &value);
    if (finding != FOUND) {
        state->failure = finding;
        cursor_fail(&state->code);
    }
    return value;
}

static uint64_t result_of(struct evaluation *state, uint8_t operation)
{
    static const uint8_t constant_formats[] = {FORMAT_U16,    FORMAT_S16,          FORMAT_U32,
                                               FORMAT_S32,    FORMAT_U64,          FORMAT_S64,
                                               FORMAT_VARINT, FORMAT_SIGNED_VARINT};
    switch (operation) {
    case OP_DEREF:
        return dereference(state);
    case OP_CONST1U:
        return cursor_u8(&state->code);
    case OP_CONST1S:
        return (uint64_t)(int8_t)cursor_u8(&state->code);
    case OP_CONST2U ... OP_CONSTS:
        return number_read(&state->code, constant_formats[operation - OP_CONST2U]);
    case OP_PLUS_UCONST:
        push(state, cursor_varint(&state->code));
        return combine(state, OP_PLUS);
    case OP_LIT0 ... OP_LIT31:
        return operation - OP_LIT0;
    case OP_BREG0 ... OP_BREG31:
        return register_plus_offset(state, operation - OP_BREG0);
    case OP_BREGX:
        return register_plus_offset(state, cursor_varint(&state->code));
    default:
        return combine(state, operation);
    }
}

static void execute(struct evaluation *state, uint8_t operation)
{
    if (operation == OP_DUP) {
        uint64_t top = pop(state);
        push(state, top);
        push(state, top);
    } else if (operation == OP_DROP) {
        pop(state);
    } else if (operation != OP_NOP) {
        push(state, result_of(state, operation));
    }
}

enum finding expression_evaluate(struct cursor code, const struct registers *registers,
                                 const struct stack_copy *stack, const uint64_t *cfa, uint64_t *out)
{
    struct evaluation state = {code, registers, stack, .failure = FOUND_NOTHING};
    if (cfa)
        push(&state, *cfa);
    while (state.code.left > 0)
        execute(&state, cursor_u8(&state.code));
    *out = pop(&state);
    return state.code.failed ? state.failure : FOUND;
}
