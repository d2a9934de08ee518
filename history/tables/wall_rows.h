/*
 * The wall-clock profiles of spans and of runs: the table `wall`. A span's row has the span's id,
 * and a run's the negative of its key. Most have no row. Failures are left in the db.
 */
#pragma once

#include "base/cleanup.h"
#include "history/tables/shares.h"
#include "history/tables/tables.h"

/* Starts as {0}. */
struct wall_row {
    /*
     * For how long each run was sampled, as sums with nothing but their seconds; threads are
     * counted over that time. In a span, RUN_SYSTEM has the time in which any was.
     */
    struct shares times;
    struct stacks stacks;
};

void wall_row_deinit(struct wall_row *row);
DEFINE_VALUE_CLEANUP(wall_row_deinit, struct wall_row)

static inline int64_t wall_row_id_of_run(int64_t key)
{
    return -key;
}

/* Fills the empty `out` from a window's wall-clock profile. */
void wall_row_import(struct store *store, const struct window *window, struct wall_row *out);

/* Adds a stored row, if there is one. `choose` may be NULL. */
void wall_rows_add(struct store *store, int64_t id, stacks_choose_fn *choose, const void *context,
                   struct shares *times, struct stacks *stacks);

/* Trims `row` to about `limit` stacks, and stores it unless it is empty. The id must be free. */
void wall_rows_insert(struct store *store, int64_t id, struct wall_row *row, size_t limit);

/* Adds a window's row to those of its runs. */
void wall_rows_deal_out(struct store *store, const struct wall_row *window);

void wall_rows_trim(struct store *store, int64_t id, size_t limit);
void wall_rows_delete(struct store *store, int64_t id);
