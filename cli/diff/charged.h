/* What `diff` does differently for waits and allocations, whose stacks have a topping. */
#pragma once

#include "cli/diff/terms.h"

/*
 * Makes each stack of such a profile end at the frame that answers for it. For a wait that frame is
 * then named "function (state)", so that each state is compared apart. With ROWS_CLASS the
 * frames of any profile become classes.
 */
int charged_prepare(struct operand *operand, enum rows rows, struct error *err);

/* Says anew, for waits, what is gone and what is a regression. docs/waiting.md has the rules. */
void charged_judge(struct comparison *comparison);

/* Splits the "function" of each row of waits into that and "state". */
void charged_split_rows(json_t *rows);
