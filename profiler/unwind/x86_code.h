/* As much of x86-64's instructions as it takes to step through a compiler's code. */
#pragma once

#include "base/cursor.h"

enum {
    X86_TWO_BYTES = 0x100, /* added to an opcode that follows 0x0f */
    X86_VECTOR = 0x200,    /* stands for any of three bytes, or with a VEX or EVEX prefix */
    X86_RSP = 4,
    X86_RBP = 5,
    X86_NO_REGISTER = 16,
};

struct x86_instruction {
    unsigned opcode;
    bool is_wide;     /* its operands have 64 bits */
    unsigned variant; /* what the ModRM byte adds to the opcode, in those that have no `reg` */
    unsigned reg;     /* each of these three is a register, or X86_NO_REGISTER */
    unsigned operand; /* the other one, unless that is in memory */
    unsigned base;    /* of an operand in memory that has no index */
    int64_t displacement;
    int64_t immediate; /* or a jump's distance */
};

/* Moves past one instruction. False if there is none that we know. */
bool x86_decode(struct cursor *code, struct x86_instruction *out);
