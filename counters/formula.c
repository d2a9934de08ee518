#include "counters/formula.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/cleanup.h"

enum {
    MAX_DEPTH = 32
};

struct parser {
    const char *next;
    int depth;
    formula_lookup_fn *lookup;
    void *context;
    struct formula *out;
    struct error *err;
};

void formula_deinit(struct formula *formula)
{
    free(formula->steps);
    *formula = (struct formula){0};
}

int formula_push(struct formula *formula, struct formula_step step, struct error *err)
{
    if (formula->count >= FORMULA_MAX_STEPS)
        return error_set(err, -EINVAL, "more than %d terms and operators", FORMULA_MAX_STEPS);
    struct formula_step *slot = ARRAY_PUSH(formula->steps, formula->count);
    if (!slot)
        return error_no_memory(err);
    *slot = step;
    return 0;
}

int formula_append(struct formula *formula, const struct formula *more, struct error *err)
{
    int status = 0;
    for (size_t i = 0; i < more->count && status == 0; i++)
        status = formula_push(formula, more->steps[i], err);
    return status;
}

static int emit(struct parser *parser, enum formula_op op, double number)
{
    return formula_push(parser->out, (struct formula_step){.op = op, .number = number},
                        parser->err);
}

static char peek(struct parser *parser)
{
    while (isspace((unsigned char)*parser->next))
        parser->next++;
    return *parser->next;
}

static int parse_number(struct parser *parser)
{
    char *end;
    double number = strtod(parser->next, &end);
    if (end == parser->next || !isfinite(number))
        return error_set(parser->err, -EINVAL, "not a finite number");
    parser->next = end;
    return emit(parser, FORMULA_NUMBER, number);
}

static int parse_name(struct parser *parser)
{
    size_t length = 0;
    while (isalnum((unsigned char)parser->next[length]) || parser->next[length] == '_')
        length++;
    CLEANUP(free) char *name = strndup(parser->next, length);
    if (!name)
        return error_no_memory(parser->err);
    int status;
    if (strcasecmp(name, "seconds") == 0) {
        status = emit(parser, FORMULA_SECONDS, 0);
    } else {
        const struct formula *meaning = parser->lookup(name, parser->context, parser->err);
        status = meaning ? formula_append(parser->out, meaning, parser->err) : -EINVAL;
    }
    if (status == 0)
        parser->next += length;
    return status;
}

// NOLINTBEGIN(misc-no-recursion): MAX_DEPTH bounds it
static int parse_sum(struct parser *parser);
static int parse_factor(struct parser *parser);

static int parse_bracket(struct parser *parser)
{
    parser->next++;
    int status = parse_sum(parser);
    if (status < 0)
        return status;
    if (peek(parser) != ')')
        return error_set(parser->err, -EINVAL, "expected an operator or )");
    parser->next++;
    return 0;
}

static int parse_negation(struct parser *parser)
{
    parser->next++;
    int status = emit(parser, FORMULA_NUMBER, 0);
    if (status == 0)
        status = parse_factor(parser);
    return status < 0 ? status : emit(parser, FORMULA_SUBTRACT, 0);
}

static int parse_factor(struct parser *parser)
{
    unsigned char first = (unsigned char)peek(parser);
    if (isdigit(first) || first == '.')
        return parse_number(parser);
    if (isalpha(first) || first == '_')
        return parse_name(parser);
    if (first != '(' && first != '-')
        return error_set(parser->err, -EINVAL, "expected a name, a number or (");
    if (++parser->depth > MAX_DEPTH)
        return error_set(parser->err, -EINVAL, "nested more than %d deep", MAX_DEPTH);
    int status = first == '(' ? parse_bracket(parser) : parse_negation(parser);
    parser->depth--;
    return status;
}

/* Operands joined from the left by two operators, of which `first_op` is the first. */
static int parse_chain(struct parser *parser, int (*parse_operand)(struct parser *),
                       const char signs[static 2], enum formula_op first_op)
{
    int status = parse_operand(parser);
    while (status == 0 && (peek(parser) == signs[0] || peek(parser) == signs[1])) {
        enum formula_op op = first_op + (*parser->next++ == signs[1]);
        status = parse_operand(parser);
        if (status == 0)
            status = emit(parser, op, 0);
    }
    return status;
}

static int parse_product(struct parser *parser)
{
    return parse_chain(parser, parse_factor, "*/", FORMULA_MULTIPLY);
}

static int parse_sum(struct parser *parser)
{
    return parse_chain(parser, parse_product, "+-", FORMULA_ADD);
}
// NOLINTEND(misc-no-recursion)

int formula_parse(const char *text, formula_lookup_fn *lookup, void *context, struct formula *out,
                  struct error *err)
{
    *out = (struct formula){0};
    struct parser parser = {text, 0, lookup, context, out, err};
    int status = parse_sum(&parser);
    if (status == 0 && peek(&parser) != '\0')
        status = error_set(err, -EINVAL, "expected + - * / or the end");
    if (status == 0)
        return 0;
    formula_deinit(out);
    return error_wrap(err, status, "at position %td of \"%.200s\"", parser.next - text + 1, text);
}

bool formula_is_ratio(const struct formula *formula)
{
    bool has_event[FORMULA_MAX_STEPS] = {false};
    size_t depth = 0;
    for (size_t i = 0; i < formula->count; i++) {
        enum formula_op op = formula->steps[i].op;
        if (op < FORMULA_ADD) {
            has_event[depth++] = op == FORMULA_EVENT;
        } else if (depth >= 2 && has_event[--depth]) {
            if (op == FORMULA_DIVIDE)
                return true;
            has_event[depth - 1] = true;
        }
    }
    return false;
}

static struct value operand_of(const struct formula_step *step, const struct value *events,
                               double seconds)
{
    if (step->op == FORMULA_EVENT)
        return events[step->event];
    if (step->op == FORMULA_MISSING)
        return value_missing(VALUE_UNSUPPORTED);
    return value_exact(step->op == FORMULA_SECONDS ? seconds : step->number);
}

static double apply(enum formula_op op, double left, double right)
{
    switch (op) {
    case FORMULA_ADD:
        return left + right;
    case FORMULA_SUBTRACT:
        return left - right;
    case FORMULA_MULTIPLY:
        return left * right;
    default:
        return right == 0 ? NAN : left / right;
    }
}

struct value formula_evaluate(const struct formula *formula, const struct value *events,
                              double seconds)
{
    struct value stack[FORMULA_MAX_STEPS];
    size_t depth = 0;
    for (size_t i = 0; i < formula->count; i++) {
        const struct formula_step *step = &formula->steps[i];
        if (step->op < FORMULA_ADD) {
            stack[depth++] = operand_of(step, events, seconds);
        } else if (depth >= 2) {
            struct value right = stack[--depth];
            struct value left = stack[depth - 1];
            stack[depth - 1] =
                value_derive(apply(step->op, left.number, right.number), left, right);
        }
    }
    return depth == 1 ? stack[0] : value_missing(VALUE_UNDEFINED);
}

struct fraction {
    double number;
    bool is_constant;
    double weight; /* 0 while nothing that varies has divided it */
};

static double weight_after(enum formula_op op, struct fraction left, struct fraction right)
{
    if (op == FORMULA_DIVIDE && !right.is_constant)
        return (left.weight > 0 ? left.weight : 1) * fabs(right.number);
    if (op == FORMULA_MULTIPLY && left.weight > 0 && right.weight > 0)
        return left.weight * right.weight;
    return left.weight > 0 ? left.weight : right.weight;
}

double formula_weight(const struct formula *formula, const struct value *events, double seconds)
{
    struct fraction stack[FORMULA_MAX_STEPS];
    size_t depth = 0;
    for (size_t i = 0; i < formula->count; i++) {
        const struct formula_step *step = &formula->steps[i];
        if (step->op < FORMULA_ADD) {
            stack[depth++] = (struct fraction){operand_of(step, events, seconds).number,
                                               step->op == FORMULA_NUMBER, 0};
        } else if (depth >= 2) {
            struct fraction right = stack[--depth];
            struct fraction left = stack[depth - 1];
            stack[depth - 1] = (struct fraction){apply(step->op, left.number, right.number),
                                                 left.is_constant && right.is_constant,
                                                 weight_after(step->op, left, right)};
        }
    }
    return depth == 1 && isfinite(stack[0].weight) ? stack[0].weight : 0;
}
