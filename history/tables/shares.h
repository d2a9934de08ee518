/* What each run used in a stretch of time. Plain memory; starts as {0}. */
#pragma once

#include "base/cleanup.h"
#include "base/intern.h"
#include "history/tables/stacks.h"
#include "history/tables/sums.h"

struct share {
    uint64_t run; /* also RUN_SYSTEM, RUN_UNATTRIBUTED or RUN_OTHERS */
    double cpu_seconds;
    struct sums sums;
};

struct shares {
    struct share *all;
    size_t count;
    struct intern runs; /* numbered as `all` is */
};

static inline bool run_is_single_job(uint64_t run)
{
    return run_is_job(run) && run != RUN_OTHERS;
}

void shares_deinit(struct shares *shares);
DEFINE_VALUE_CLEANUP(shares_deinit, struct shares)

/* Or NULL. */
const struct share *shares_find(const struct shares *shares, uint64_t run);

/* Adds `share` to that of `run`. Returns 0 or -ENOMEM. */
int shares_add(struct shares *shares, uint64_t run, const struct share *share);

/* Puts the largest by CPU time first, and adds the jobs past `limit` to RUN_OTHERS. */
int shares_trim(struct shares *shares, size_t limit);

/* Gives the stacks of the jobs that have no share to RUN_OTHERS. */
void shares_fold_stacks(const struct shares *shares, struct stacks *stacks);
enum stacks_choice shares_choose_listed(uint64_t *run, const void *shares);

void shares_encode(const struct shares *shares, struct buffer *out);

/* Adds each share to the run that `choose` says, or to its own. 0, -EBADMSG or -ENOMEM. */
int shares_decode(struct cursor *cursor, stacks_choose_fn *choose, const void *context,
                  struct shares *into);
