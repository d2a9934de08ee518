/*
 * Arithmetic over events: numbers, names, `seconds`, + - * /, and parentheses. Every counter metric
 * is a formula, if only that of a single event. A name may stand for another formula, which is
 * copied in, so a parsed formula refers to events alone.
 */
#pragma once

#include <stddef.h>

#include "base/error.h"
#include "model/value.h"

enum {
    FORMULA_MAX_STEPS = 256
};

enum formula_op {
    FORMULA_NUMBER,
    FORMULA_EVENT,
    FORMULA_SECONDS,
    FORMULA_MISSING, /* a metric that this node has no source for */
    FORMULA_ADD,
    FORMULA_SUBTRACT,
    FORMULA_MULTIPLY,
    FORMULA_DIVIDE,
};

struct formula_step {
    enum formula_op op;
    int event;
    double number;
};

/* Steps in postfix order. Starts as {0}. */
struct formula {
    struct formula_step *steps;
    size_t count;
};

/* What `name` stands for, or NULL with the cause in `err`. */
typedef const struct formula *formula_lookup_fn(const char *name, void *context, struct error *err);

/* An error gives the position, counted from 1. */
int formula_parse(const char *text, formula_lookup_fn *lookup, void *context, struct formula *out,
                  struct error *err);

int formula_push(struct formula *formula, struct formula_step step, struct error *err);
int formula_append(struct formula *formula, const struct formula *more, struct error *err);
void formula_deinit(struct formula *formula);

/* Whether it divides by an event, so that its events should be counted at the same time. */
bool formula_is_ratio(const struct formula *formula);

/* `events` is indexed by event. A missing input or a division by zero gives a missing value. */
struct value formula_evaluate(const struct formula *formula, const struct value *events,
                              double seconds);

/*
 * What the formula divides by, in all: the mean of its values under these weights is its value over
 * the events' sums. 0 if it divides by no event and not by `seconds`.
 */
double formula_weight(const struct formula *formula, const struct value *events, double seconds);
