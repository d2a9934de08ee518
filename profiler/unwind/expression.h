/*
 * DWARF expressions, as far as unwind rules use them: arithmetic on registers and on words of the
 * stack. There are no branches, so the work is bounded by the length.
 */
#pragma once

#include "profiler/unwind/frame.h"

/* `cfa` is the first operand, or NULL if the expression is to give the CFA. */
enum finding expression_evaluate(struct cursor code, const struct registers *registers,
                                 const struct stack_copy *stack, const uint64_t *cfa,
                                 uint64_t *out);
