/*
 * The stored spans: windows, and the quarter hours and days that they are rolled up into.
 *
 * A span holds an unbroken stretch of the store's clock, so the spans form a tree, whatever the
 * wall clock did. Within a span the wall clock never goes back: a step back begins a new one.
 */
#pragma once

#include "base/cleanup.h"
#include "history/tables/shares.h"
#include "history/tables/tables.h"
#include "history/tables/wall_rows.h"

struct span_head {
    enum tier tier;
    int64_t since, until;      /* on the store's clock */
    int64_t start, last_start; /* of its first and last windows, in epoch seconds */
    double stop;
    double seconds;
    int64_t windows;
};

struct span_heads {
    struct span_head *all;
    size_t count;
};

static inline void span_heads_deinit_at_exit(struct span_heads *heads)
{
    free(heads->all);
}

struct span {
    struct span_head head;
    struct sums sums;
    struct shares shares;
    struct stacks stacks;
    struct wall_row wall;
};

void span_deinit(struct span *span);
DEFINE_VALUE_CLEANUP(span_deinit, struct span)

/* The wall time that a tier's spans are aligned to; 1 for windows. */
int64_t tier_seconds(enum tier tier);

/* The heads of at most `limit` spans that begin in [since, until), in order. `out` is empty. */
void spans_list(struct store *store, enum tier tier, int64_t since, int64_t until, size_t limit,
                struct span_heads *out);

/* False if the tier is empty. */
bool spans_oldest(struct store *store, enum tier tier, struct span_head *out);
bool spans_newest(struct store *store, enum tier tier, struct span_head *out);

/* The oldest that still has its jobs and stacks. */
bool spans_oldest_detailed(struct store *store, enum tier tier, struct span_head *out);

/* Whether any of its samples is not overflow. */
bool spans_has_names(struct store *store, const struct span_head *head);

/* These add a part of a stored span to `into`. `choose` may be NULL. */
void spans_add_sums(struct store *store, const struct span_head *head, struct sums *into);
void spans_add_stacks(struct store *store, const struct span_head *head, stacks_choose_fn *choose,
                      const void *context, struct stacks *into);

void spans_add_wall(struct store *store, const struct span_head *head, stacks_choose_fn *choose,
                    const void *context, struct shares *times, struct stacks *stacks);

/* Fills the empty `out` with the seconds of its sums and the cell of one metric. */
void spans_load_metric(struct store *store, const struct span_head *head, uint32_t metric,
                       struct sums *out);

/* False if the span's details were given up. */
bool spans_add_shares(struct store *store, const struct span_head *head, stacks_choose_fn *choose,
                      const void *context, struct shares *into);

/* Leaves the jobs that a span lists singly. */
void spans_trim_shares(struct store *store, struct shares *shares);

/* Trims `span` to what its tier keeps, and stores it. */
void spans_insert(struct store *store, struct span *span);

void spans_delete(struct store *store, const struct span_head *head);
void spans_delete_details(struct store *store, const struct span_head *head);

/* Leaves only the count of each run's samples, and no wall-clock profile. */
void spans_strip_stacks(struct store *store, const struct span_head *head);

/* Adds a few of the spans that wait for it to the next tier. */
void spans_roll_up(struct store *store, enum tier tier);
