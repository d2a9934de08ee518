/* Which code is the user's own, and a profile in which that code pays for all that it calls. */
#pragma once

#include "base/cleanup.h"
#include "model/profile.h"

/* The functions of BINARY_OTHER frames. */
#define FRAME_NOT_MINE "[not mine]"
#define FRAME_MAYBE_MINE "[callers missing]" /* none of the frames that are there is the user's */

enum {
    MINE_MAX_PREFIXES = 32,
    MINE_PREFIX_SIZE = 256,
};

/* It starts as {0}, which is no prefix. */
struct mine {
    char **prefixes;
    size_t count;
};

/* Adds one prefix, or several with commas between them. -EINVAL says what is wrong. */
int mine_add(struct mine *mine, const char *list, struct error *err);
void mine_deinit(struct mine *mine);
DEFINE_VALUE_CLEANUP(mine_deinit, struct mine)

/*
 * A new profile in which each stack ends at the user's frame that is nearest to its leaf, and then
 * its topping. A stack with no such frame keeps its label and topping, around FRAME_NOT_MINE or
 * FRAME_MAYBE_MINE. Runs and totals stay as they were. Bit N of `matched`, which may be NULL, tells
 * that prefix N fits some frame. NULL if memory runs out.
 */
struct profile *profile_of_mine(const struct profile *profile, const struct mine *mine,
                                uint32_t *matched);

/* -ENODATA, with a message that offers the names which the profile does have. */
int mine_refuse(const struct profile *profile, const char *prefix, struct error *err);
