/* The steps of a comparison, in their order. For this folder only. */
#pragma once

#include "alerts/compare/compare.h"

enum {
    NO_CHANGE = -1
};

struct comparing {
    const struct compare_order *order;
    struct comparison *result;
    int *change_of[SIDES]; /* for each stack; NO_CHANGE for a frame that is no code */
    double quantum[SIDES]; /* the amount that a typical sample stands for */
};

/* A change for each function, even those that only call others, with amounts and callers. */
int changes_gather(struct comparing *comparing);

/* Gives each its noise and verdict. */
void changes_judge(struct comparing *comparing);

/* Finds what moved, and so what is new cost. */
void changes_trace(struct comparing *comparing);

/* Whether it stands for samples that could be of any function in any binary. */
bool change_is_nameless(const struct change *change);

/* The nearest stack below this one that is of another change; PROFILE_NO_CALLER if none is known.
 */
int comparing_caller(const struct comparing *comparing, enum side side, int stack);

static inline enum side side_other(enum side side)
{
    return side == BEFORE ? AFTER : BEFORE;
}
