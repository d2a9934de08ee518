/*
 * How to get from a frame to its caller's, at one stretch of code. The CFA is the stack pointer as
 * it was before the call; the caller's registers are found from it.
 */
#pragma once

#include <stddef.h>

#include "profiler/unwind/machine.h"
#include "profiler/unwind/span.h"

enum {
    RULE_MAX_EXPRESSION_BYTES = 256, /* of all its expressions together */
    RULE_ROWS_MAX = 64,
};

enum rule_kind {
    RULE_NONE, /* the file has none for this code */
    RULE_CALL,
    RULE_SIGNAL, /* the caller was interrupted, and made no call */
    RULE_OUTERMOST,
};

enum place_kind {
    PLACE_UNCHANGED,
    PLACE_LOST,
    PLACE_PUSHED,        /* at CFA + value, until the stack pointer has passed it again */
    PLACE_AT_OFFSET,     /* at CFA + value */
    PLACE_IS_OFFSET,     /* the value is CFA + value */
    PLACE_IN_REGISTER,   /* the value is that of column `operand`, + value */
    PLACE_AT_EXPRESSION, /* `operand` bytes, which start at `value` among the rule's expressions */
    PLACE_IS_EXPRESSION,
};

struct place {
    uint8_t column;
    uint8_t kind;
    uint16_t operand;
    int32_t value;
};

/* Without padding or pointers, so its first rule_bytes() can be compared and copied. */
struct rule {
    uint8_t kind;
    uint8_t return_column;
    uint16_t count;
    uint32_t expression_bytes;
    struct place cfa;
    struct place saved[]; /* `count` of them, and then the expressions */
};

union rule_room {
    struct rule rule;
    uint8_t bytes[sizeof(struct rule) + MACHINE_COLUMNS * sizeof(struct place) +
                  RULE_MAX_EXPRESSION_BYTES];
};

/* Rules for stretches of code that follow each other with no gap. */
struct rule_rows {
    size_t count;
    struct span spans[RULE_ROWS_MAX];
    union rule_room rules[RULE_ROWS_MAX];
};

static inline size_t rule_bytes(const struct rule *rule)
{
    return sizeof *rule + rule->count * sizeof *rule->saved + rule->expression_bytes;
}

static inline const uint8_t *rule_expressions(const struct rule *rule)
{
    return (const uint8_t *)(rule->saved + rule->count);
}

static inline bool rule_goes_by(const struct rule *rule, unsigned column)
{
    return rule->kind == RULE_CALL && rule->cfa.kind == PLACE_IN_REGISTER &&
           rule->cfa.operand == column;
}

static inline bool place_has_expression(struct place place)
{
    return place.kind == PLACE_AT_EXPRESSION || place.kind == PLACE_IS_EXPRESSION;
}

/* Adds a row, for which there must be room, and returns its rule to be filled in. */
static inline struct rule *rule_rows_add(struct rule_rows *rows, struct span span,
                                         enum rule_kind kind)
{
    rows->spans[rows->count] = span;
    struct rule *rule = &rows->rules[rows->count++].rule;
    *rule = (struct rule){.kind = (uint8_t)kind};
    return rule;
}
