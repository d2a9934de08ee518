#include "history/tables/run_profiles.h"

#include "history/tables/wall_rows.h"

enum {
    MANY_STACKS = 8192,
    /* Each window rewrites the rows of its busy jobs, which takes time and room in the journal. */
    STACKS_OF_ALL_JOBS = 32 * MANY_STACKS,
    LEAST_FEW_STACKS = 256,
    MOST_FEW_STACKS = 4096,
    FEW_WALL_STACKS = 1024,
    SAMPLES_PER_FEW_STACK = 1000,
    BARE_BUILD_BYTES = 512, /* so that long paths do not stay while details have to go */
};

static sqlite3_stmt *builds_query(struct store *store, int64_t key)
{
    return db_query(&store->db, "SELECT builds FROM run_profiles WHERE key = ?", "i", key);
}

void run_profiles_load_builds(struct store *store, int64_t key, struct builds *out)
{
    CLEANUP(sqlite3_reset) sqlite3_stmt *row = builds_query(store, key);
    if (!db_next(&store->db, row))
        return;
    struct cursor cursor = blob_unseal(db_blob(row, 0));
    builds_decode(&cursor, out);
    tables_check_decoded(store, 0, &cursor, "a list of builds");
}

void run_profiles_load(struct store *store, int64_t key, struct run_profile *out)
{
    run_profiles_load_builds(store, key, &out->builds);
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row =
        db_query(&store->db, "SELECT stacks FROM run_profiles WHERE key = ?", "i", key);
    if (db_next(&store->db, row))
        tables_unpack_stacks(store, db_blob(row, 0), &out->stacks);
}

static void uses_count(struct store *store, const struct run_profile *profile, int change)
{
    stacks_count_uses(&profile->stacks, &store->names, change);
    builds_count_uses(&profile->builds, &store->names, change);
}

/* Loads a row that is about to be replaced or deleted. */
static void profile_take(struct store *store, int64_t key, struct run_profile *out)
{
    run_profiles_load(store, key, out);
    uses_count(store, out, -1);
}

static void profile_put(struct store *store, int64_t key, const struct run_profile *profile,
                        enum stacks_kept kept)
{
    uses_count(store, profile, +1);
    CLEANUP(buffer_deinit) struct buffer builds = {0};
    CLEANUP(buffer_deinit) struct buffer stacks = {0};
    builds_encode(&profile->builds, &builds);
    blob_seal(&builds);
    tables_pack_stacks(store, &profile->stacks, &stacks);
    db_run(&store->db, "REPLACE INTO run_profiles VALUES (?, ?, ?)", "ibb", key, &builds, &stacks);
    db_run(&store->db, "UPDATE runs SET stacks_kept = ?1 WHERE key = ?2 AND stacks_kept <> ?1",
           "ii", (int64_t)kept, key);
}

static size_t few_stacks(const struct stacks *stacks)
{
    uint64_t earned = stacks_total(stacks).samples / SAMPLES_PER_FEW_STACK;
    return MIN(MAX(earned, LEAST_FEW_STACKS), MOST_FEW_STACKS);
}

void run_profiles_add(struct store *store, int64_t key, struct run_profile *added,
                      size_t sampled_jobs)
{
    CLEANUP(run_profile_deinit) struct run_profile profile = {0};
    profile_take(store, key, &profile);
    size_t share = tables_afford(store, STACKS_OF_ALL_JOBS, FILE_BYTES_PER_STACK / 16);
    share = MAX(share / MAX(sampled_jobs, 1), LEAST_FEW_STACKS);
    /* A passing crowd takes nothing from a job. One stack may be its overflow. */
    size_t limit = MAX(share + 1, profile.stacks.count) - 1;
    stacks_mark_recent(&added->stacks);
    stacks_merge(&profile.stacks, &added->stacks, NULL, NULL);
    stacks_trim(&profile.stacks,
                tables_afford(store, MIN(limit, MANY_STACKS), FILE_BYTES_PER_STACK));
    builds_merge(&profile.builds, &added->builds);
    bool has_many = profile.stacks.count > few_stacks(&profile.stacks);
    profile_put(store, key, &profile, has_many ? STACKS_KEPT_MANY : STACKS_KEPT_FEW);
}

void run_profiles_note_stacks(struct store *store, int64_t key, size_t count)
{
    int64_t kept = count > FEW_WALL_STACKS ? STACKS_KEPT_MANY : STACKS_KEPT_FEW;
    db_run(&store->db, "UPDATE runs SET stacks_kept = ?1 WHERE key = ?2 AND stacks_kept < ?1", "ii",
           kept, key);
}

void run_profiles_reduce(struct store *store, int64_t key, enum stacks_kept kept)
{
    CLEANUP(run_profile_deinit) struct run_profile profile = {0};
    profile_take(store, key, &profile);
    stacks_trim(&profile.stacks, kept == STACKS_KEPT_NONE ? 0 : few_stacks(&profile.stacks));
    if (kept == STACKS_KEPT_NONE)
        builds_trim(&profile.builds, &store->names, BARE_BUILD_BYTES);
    profile_put(store, key, &profile, kept);
    if (kept == STACKS_KEPT_NONE)
        wall_rows_delete(store, wall_row_id_of_run(key));
    else
        wall_rows_trim(store, wall_row_id_of_run(key), FEW_WALL_STACKS);
}

void run_profiles_delete(struct store *store, int64_t key)
{
    CLEANUP(run_profile_deinit) struct run_profile profile = {0};
    profile_take(store, key, &profile);
    db_run(&store->db, "DELETE FROM run_profiles WHERE key = ?", "i", key);
    wall_rows_delete(store, wall_row_id_of_run(key));
}
