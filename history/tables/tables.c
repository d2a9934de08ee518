#include "history/tables/tables.h"

static int64_t state_number(struct db *db, sqlite3_stmt *row, int column, int64_t limit)
{
    int64_t number = sqlite3_column_int64(row, column);
    if (number > -limit && number < limit)
        return MAX(number, 0);
    db_fail_damaged(db, "its state");
    return 0;
}

void tables_begin(struct store *store, bool is_writing)
{
    struct db *db = &store->db;
    store->dropping = store->names.refused = 0;
    db_begin(db, is_writing);
    CLEANUP(sqlite3_reset) sqlite3_stmt *row = db_query(db, "SELECT * FROM state", "");
    if (!db_next(db, row)) {
        db_fail_damaged(db, "its state");
        return;
    }
    store->state = (struct state){
        .clock = state_number(db, row, 0, CLOCK_LIMIT / 2),
        .job_clock = state_number(db, row, 1, CLOCK_LIMIT * 1000),
        .sighted = sqlite3_column_double(row, 2),
        .rolled = {state_number(db, row, 3, CLOCK_LIMIT), state_number(db, row, 4, CLOCK_LIMIT)},
        .day_bytes = state_number(db, row, 5, INT64_MAX / 2),
        .run_bytes = state_number(db, row, 6, INT64_MAX / 2),
    };
}

static void caches_forget(struct store *store)
{
    names_forget(&store->names);
    store->node_numbering.hash = store->job_numbering.hash = 0;
}

void tables_commit(struct store *store)
{
    const struct state *state = &store->state;
    names_settle(&store->names);
    db_run(&store->db,
           "UPDATE state SET clock = ?, job_clock = ?, sighted = ?, windows_rolled = ?,"
           " quarters_rolled = ?, day_bytes = ?, run_bytes = ?",
           "iidiiii", state->clock, state->job_clock, state->sighted, state->rolled[TIER_WINDOWS],
           state->rolled[TIER_QUARTERS], state->day_bytes, state->run_bytes);
    db_commit(&store->db);
    if (store->db.status < 0)
        caches_forget(store);
    else
        store->dropped += store->dropping + store->names.refused;
}

void tables_abandon(struct store *store)
{
    db_rollback(&store->db);
    caches_forget(store);
}

int64_t tables_used_bytes(struct store *store)
{
    int64_t pages = db_run(&store->db, "PRAGMA page_count", "");
    return (pages - db_run(&store->db, "PRAGMA freelist_count", "")) * FORMAT_PAGE_BYTES;
}

size_t tables_afford(const struct store *store, size_t wanted, int64_t file_bytes_each)
{
    return MIN(wanted, (size_t)(store->budget.file_bytes / file_bytes_each));
}

void tables_check_decoded(struct store *store, int status, const struct cursor *rest,
                          const char *what)
{
    if (status == -ENOMEM)
        db_check(&store->db, status);
    else if (status < 0 || !blob_was_read_whole(rest))
        db_fail_damaged(&store->db, what);
}

void tables_pack_sums(const struct sums *sums, struct buffer *out)
{
    sums_encode(sums, out);
    blob_seal(out);
}

void tables_unpack_sums(struct store *store, struct cursor blob, struct sums *out)
{
    struct cursor cursor = blob_unseal(blob);
    tables_check_decoded(store, sums_decode(&cursor, out), &cursor, "a row of metrics");
}

void tables_pack_stacks(struct store *store, const struct stacks *stacks, struct buffer *out)
{
    stacks_encode(stacks, out);
    blob_compress(&store->packer, out);
}

void tables_pack_shares(struct store *store, const struct shares *shares, struct buffer *out)
{
    shares_encode(shares, out);
    blob_compress(&store->packer, out);
}

void tables_unpack_shares(struct store *store, struct cursor blob, stacks_choose_fn *choose,
                          const void *context, struct shares *into)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    int status = blob_expand(&store->packer, blob, &bytes);
    struct cursor cursor = cursor_over(bytes.data, bytes.size);
    if (status == 0)
        status = shares_decode(&cursor, choose, context, into);
    tables_check_decoded(store, status, &cursor, "a list of jobs");
}

void tables_unpack_stacks(struct store *store, struct cursor blob, struct stacks *out)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    int status = blob_expand(&store->packer, blob, &bytes);
    struct cursor cursor = cursor_over(bytes.data, bytes.size);
    tables_check_decoded(store, status < 0 ? status : stacks_decode(&cursor, out), &cursor,
                         "a profile");
    if (store->db.status < 0)
        stacks_deinit(out);
}
