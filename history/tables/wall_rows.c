#include "history/tables/wall_rows.h"

#include "history/tables/run_profiles.h"
#include "history/tables/runs.h"
#include "history/tables/stacks_import.h"

enum {
    KEPT_JOBS = 64,
    RUN_STACKS = 8192,
    STACKS_OF_ALL_RUNS = 8 * RUN_STACKS,
    LEAST_RUN_STACKS = 256,
};

void wall_row_deinit(struct wall_row *row)
{
    shares_deinit(&row->times);
    stacks_deinit(&row->stacks);
}

/* A trim keeps the shares with the most `cpu_seconds`, which here are those sampled longest. */
static void time_add(struct store *store, struct shares *times, uint64_t run, double seconds)
{
    struct share share = {.cpu_seconds = seconds, .sums.seconds = seconds};
    db_check(&store->db, shares_add(times, run, &share));
}

void wall_row_import(struct store *store, const struct window *window, struct wall_row *out)
{
    if (window->wall_seconds <= 0)
        return;
    CLEANUP(import_deinit) struct import import;
    import_init(&import, window->wall, &store->names);
    import_draw(&import, NULL, NULL, &out->stacks);
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct usage *usage = &window->usages[i];
        if (usage->window->wall_seconds > 0)
            time_add(store, &out->times, usage->job.run, usage->window->wall_seconds);
    }
    time_add(store, &out->times, RUN_SYSTEM, window->wall_seconds);
}

/* Adds to `times`, and fills the empty `stacks`. False if there is no such row. */
static bool row_load(struct store *store, int64_t id, stacks_choose_fn *choose, const void *context,
                     struct shares *times, struct stacks *stacks)
{
    if (!format_has(&store->db, FORMAT_WITH_WALL))
        return false;
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row =
        db_query(&store->db, "SELECT times, stacks FROM wall WHERE id = ?", "i", id);
    if (!db_next(&store->db, row))
        return false;
    tables_unpack_shares(store, db_blob(row, 0), choose, context, times);
    tables_unpack_stacks(store, db_blob(row, 1), stacks);
    return true;
}

void wall_rows_add(struct store *store, int64_t id, stacks_choose_fn *choose, const void *context,
                   struct shares *times, struct stacks *stacks)
{
    CLEANUP(stacks_deinit) struct stacks stored = {0};
    if (row_load(store, id, choose, context, times, &stored))
        stacks_merge(stacks, &stored, choose, context);
}

void wall_rows_insert(struct store *store, int64_t id, struct wall_row *row, size_t limit)
{
    if (row->times.count == 0)
        return;
    if (row->times.count > KEPT_JOBS)
        db_check(&store->db, shares_trim(&row->times, KEPT_JOBS));
    shares_fold_stacks(&row->times, &row->stacks);
    stacks_trim(&row->stacks, tables_afford(store, limit, FILE_BYTES_PER_STACK));
    stacks_count_uses(&row->stacks, &store->names, +1);

    CLEANUP(buffer_deinit) struct buffer times = {0};
    CLEANUP(buffer_deinit) struct buffer stacks = {0};
    tables_pack_shares(store, &row->times, &times);
    tables_pack_stacks(store, &row->stacks, &stacks);
    db_run(&store->db, "INSERT INTO wall VALUES (?, ?, ?)", "ibb", id, &times, &stacks);
}

/* Moves a row out of the table, into the empty `out`. */
static void row_take(struct store *store, int64_t id, struct wall_row *out)
{
    if (!row_load(store, id, NULL, NULL, &out->times, &out->stacks))
        return;
    stacks_count_uses(&out->stacks, &store->names, -1);
    db_run(&store->db, "DELETE FROM wall WHERE id = ?", "i", id);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is a stacks_choose_fn
static enum stacks_choice choose_run(uint64_t *run, const void *wanted)
{
    return *run == *(const uint64_t *)wanted ? STACKS_TAKE : STACKS_SKIP;
}

static void run_extend(struct store *store, const struct wall_row *window, const struct share *time)
{
    int64_t key = runs_key_of(store, time->run);
    if (!key)
        return;
    CLEANUP(wall_row_deinit) struct wall_row row = {0};
    CLEANUP(stacks_deinit) struct stacks added = {0};
    row_take(store, wall_row_id_of_run(key), &row);
    /* Each window rewrites these rows, so the more there are, the less each may grow. */
    size_t share = tables_afford(store, STACKS_OF_ALL_RUNS, FILE_BYTES_PER_STACK / 4);
    share = MAX(share / window->times.count, LEAST_RUN_STACKS);
    size_t limit = MAX(share + 1, row.stacks.count) - 1;
    stacks_merge(&added, &window->stacks, choose_run, &time->run);
    stacks_mark_recent(&added);
    stacks_merge(&row.stacks, &added, NULL, NULL);
    time_add(store, &row.times, time->run, time->sums.seconds);
    wall_rows_insert(store, wall_row_id_of_run(key), &row, MIN(limit, RUN_STACKS));
    run_profiles_note_stacks(store, key, row.stacks.count);
}

void wall_rows_deal_out(struct store *store, const struct wall_row *window)
{
    for (size_t i = 0; i < window->times.count; i++)
        if (run_is_job(window->times.all[i].run))
            run_extend(store, window, &window->times.all[i]);
}

void wall_rows_trim(struct store *store, int64_t id, size_t limit)
{
    CLEANUP(wall_row_deinit) struct wall_row row = {0};
    row_take(store, id, &row);
    wall_rows_insert(store, id, &row, limit);
}

void wall_rows_delete(struct store *store, int64_t id)
{
    CLEANUP(wall_row_deinit) struct wall_row row = {0};
    row_take(store, id, &row);
}
