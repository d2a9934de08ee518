/* On what terms two loaded sides can be compared. */
#pragma once

#include "alerts/compare/compare.h"
#include "cli/diff/operand.h"

enum basis {
    BASIS_WHOLE,  /* each side is a whole piece of work, taken to be the same one */
    BASIS_WORK,   /* --work says how much each did */
    BASIS_RATE,   /* the work is not known, so B is scaled to A's length */
    BASIS_COUNTS, /* neither the work nor the length is known */
};

enum rows {
    ROWS_FUNCTION,
    ROWS_CLASS,
    ROWS_BINARY,
};

struct wishes {
    double work[SIDES]; /* 0 if not given */
    double variation;   /* negative for the default */
    enum rows rows;
};

struct terms {
    const struct operand *operands; /* SIDES of them */
    struct compare_order order;
    enum basis basis;
    enum rows rows;
    double factor;     /* by which all of B's amounts are multiplied */
    const char *units; /* "seconds", "samples" or an event's name */
    bool is_time;
    bool is_wall;
    bool is_same_build;
};

/* -EINVAL if they count different things. The terms point into `operands`. */
int terms_settle(const struct operand operands[SIDES], const struct wishes *wishes,
                 struct terms *out, struct error *err);

/* Whether both are recordings, of subjects that differ after their first word. */
bool terms_arguments_differ(const struct terms *terms);

/* Folded allocations tell their bytes, but not from how many samples. */
bool operand_has_only_bytes(const struct operand *operand);

const char *basis_name(enum basis basis);
const char *rows_name(enum rows rows);
