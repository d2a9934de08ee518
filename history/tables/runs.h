/*
 * The stored runs: one row for each, with its totals, and its profile beside it (run_profiles.h).
 *
 * A window in which a job is as idle as in the one before writes nothing. The row says what an idle
 * window of it looks like, and the time since is added whenever the row is read.
 */
#pragma once

#include "history/tables/shares.h"
#include "history/tables/stacks_import.h"
#include "history/tables/tables.h"

struct run {
    int64_t key;
    struct job job;
    struct sums sums; /* its totals */
    int64_t bytes;    /* about what its row takes */
};

static inline void run_deinit_at_exit(struct run *run)
{
    sums_deinit(&run->sums);
}

/* The row's key, or 0. */
int64_t runs_key_of(struct store *store, uint64_t run);

/* Fills the empty `out`. False if there is no such row. */
bool runs_load(struct store *store, int64_t key, struct run *out);

/* So many that a window which changes all their rows still fits in the journal. */
size_t runs_max_running(const struct store *store);

/* When it ended, or was last seen running. */
double run_stop(const struct store *store, const struct job *job);

/*
 * Adds a window's usages to their runs, ends those that it lacks, and moves the job clock on.
 * `shares` and `import` are the window's. At most `max_running` jobs have a row while they run.
 */
void runs_record(struct store *store, const struct window *window, const struct shares *shares,
                 struct import *import, size_t max_running);

void runs_delete(struct store *store, int64_t key);
