#include "history/upkeep.h"

#include "base/macros.h"
#include "history/tables/findings.h"
#include "history/tables/run_profiles.h"
#include "history/tables/runs.h"
#include "history/tables/spans.h"

enum {
    EXPIRED_SPANS_PER_APPEND = 64, /* more than one, to catch up after the interval was raised */
    FILE_BYTES_PER_SHED_ROW = 128 << 10,
    MAX_SHED_ROWS = 32, /* in a transaction */
};

enum kind {
    KIND_WINDOW,
    KIND_QUARTER,
    KIND_RUN_COLD_STACKS,
    KIND_RUN_STACKS,
    KIND_DAY_DETAILS,
    /* From here on they are given up only when none of the above is left. */
    KIND_WAITING_STACKS, /* of spans that are yet to be rolled up */
    KIND_RUNNING_STACKS,
    KIND_WAITING_DETAILS,
    KIND_RUN,
    KIND_DAY,
    KIND_FINDING, /* a closed one */
    KIND_RUNNING,
    KIND_COUNT,
};

/* Spans and runs are kept this long. The details shrink in this proportion under pressure. */
static const int64_t lifetime_days[KIND_COUNT] = {
    [KIND_WINDOW] = 2,      [KIND_QUARTER] = 35,      [KIND_RUN_COLD_STACKS] = 2,
    [KIND_RUN_STACKS] = 90, [KIND_DAY_DETAILS] = 365, [KIND_RUN] = 731,
    [KIND_DAY] = 731,       [KIND_FINDING] = 731,
};

/* The row of a kind that goes first. */
struct victim {
    enum kind kind;
    bool exists;
    int64_t clock;
    struct span_head head;
    int64_t key;
};

static struct victim oldest_span(struct store *store, enum kind kind, enum tier tier)
{
    struct victim victim = {.kind = kind};
    victim.exists = kind == KIND_DAY_DETAILS ? spans_oldest_detailed(store, tier, &victim.head)
                                             : spans_oldest(store, tier, &victim.head);
    victim.clock = victim.head.until;
    /* What is not yet in the next tier stays, and so do the details of the day that still grows. */
    if (tier != TIER_DAYS)
        victim.exists &= victim.clock <= store->state.rolled[tier];
    else if (kind == KIND_DAY_DETAILS)
        victim.exists &= victim.clock < store->state.rolled[TIER_QUARTERS];
    return victim;
}

/* By now the spans that have details are few. */
static struct victim oldest_waiting(struct store *store, enum kind kind)
{
    for (int tier = TIER_DAYS; tier >= TIER_WINDOWS; tier--) {
        struct span_head first;
        CLEANUP(span_heads_deinit) struct span_heads heads = {0};
        if (spans_oldest_detailed(store, tier, &first))
            spans_list(store, tier, first.since, CLOCK_LIMIT, SIZE_MAX, &heads);
        for (size_t i = 0; i < heads.count; i++)
            if (kind == KIND_WAITING_DETAILS || spans_has_names(store, &heads.all[i]))
                return (struct victim){.kind = kind, .exists = true, .head = heads.all[i]};
    }
    return (struct victim){0};
}

static struct victim victim_from_row(struct store *store, enum kind kind, sqlite3_stmt *row)
{
    struct victim victim = {.kind = kind, .exists = db_next(&store->db, row)};
    if (victim.exists) {
        victim.key = sqlite3_column_int64(row, 0);
        victim.clock = sqlite3_column_int64(row, 1) & (CLOCK_LIMIT - 1);
    }
    sqlite3_reset(row);
    return victim;
}

static struct victim oldest_ended(struct store *store, enum kind kind, enum stacks_kept kept)
{
    return victim_from_row(store, kind,
                           db_query(&store->db,
                                    "SELECT key, last_clock FROM runs INDEXED BY runs_by_age"
                                    " WHERE stop > 0 AND stacks_kept = ? ORDER BY last_clock",
                                    "i", (int64_t)kept));
}

static struct victim smallest_running(struct store *store, enum kind kind, enum stacks_kept kept)
{
    return victim_from_row(store, kind,
                           db_query(&store->db,
                                    "SELECT key, 0 FROM runs WHERE stop = 0 AND stacks_kept >= ?"
                                    " ORDER BY cpu_seconds LIMIT 1",
                                    "i", (int64_t)kept));
}

static struct victim oldest_run(struct store *store)
{
    struct victim oldest = {0};
    for (enum stacks_kept kept = STACKS_KEPT_NONE; kept <= STACKS_KEPT_MANY; kept++) {
        struct victim victim = oldest_ended(store, KIND_RUN, kept);
        if (victim.exists && (!oldest.exists || victim.clock < oldest.clock))
            oldest = victim;
    }
    return oldest;
}

static struct victim oldest_finding(struct store *store)
{
    if (!findings_have_table(store))
        return (struct victim){0};
    return victim_from_row(
        store, KIND_FINDING,
        db_query(&store->db, "SELECT id, clock FROM findings WHERE is_open = 0 ORDER BY clock",
                 ""));
}

static struct victim victim_of(struct store *store, enum kind kind)
{
    switch (kind) {
    case KIND_WINDOW:
        return oldest_span(store, kind, TIER_WINDOWS);
    case KIND_QUARTER:
        return oldest_span(store, kind, TIER_QUARTERS);
    case KIND_RUN_COLD_STACKS:
        return oldest_ended(store, kind, STACKS_KEPT_MANY);
    case KIND_RUN_STACKS:
        return oldest_ended(store, kind, STACKS_KEPT_FEW);
    case KIND_WAITING_STACKS:
    case KIND_WAITING_DETAILS:
        return oldest_waiting(store, kind);
    case KIND_RUN:
        return oldest_run(store);
    case KIND_FINDING:
        return oldest_finding(store);
    case KIND_DAY_DETAILS:
    case KIND_DAY:
        return oldest_span(store, kind, TIER_DAYS);
    default:
        return smallest_running(store, kind,
                                kind == KIND_RUNNING_STACKS ? STACKS_KEPT_FEW : STACKS_KEPT_NONE);
    }
}

static void victim_remove(struct store *store, const struct victim *victim)
{
    switch (victim->kind) {
    case KIND_WAITING_STACKS:
        spans_strip_stacks(store, &victim->head);
        break;
    case KIND_WAITING_DETAILS:
    case KIND_DAY_DETAILS:
        spans_delete_details(store, &victim->head);
        break;
    case KIND_RUN_COLD_STACKS:
        run_profiles_reduce(store, victim->key, STACKS_KEPT_FEW);
        break;
    case KIND_RUN_STACKS:
    case KIND_RUNNING_STACKS:
        run_profiles_reduce(store, victim->key, STACKS_KEPT_NONE);
        break;
    case KIND_RUN:
    case KIND_RUNNING:
        runs_delete(store, victim->key);
        break;
    case KIND_FINDING:
        findings_delete(store, victim->key);
        break;
    default:
        spans_delete(store, &victim->head);
    }
}

/* As a share of its kind's lifetime. */
static double victim_age(const struct store *store, const struct victim *victim)
{
    return (double)(store->state.clock - victim->clock) /
           (double)(lifetime_days[victim->kind] * SEC_PER_DAY * 1000);
}

static void expire(struct store *store, enum kind kind, size_t max_rows)
{
    for (size_t i = 0; i < max_rows; i++) {
        struct victim victim = victim_of(store, kind);
        if (!victim.exists || victim_age(store, &victim) < 1)
            return;
        victim_remove(store, &victim);
    }
}

void upkeep_expire(struct store *store, size_t max_runs)
{
    size_t max_spans = tables_afford(store, EXPIRED_SPANS_PER_APPEND, FILE_BYTES_PER_SHED_ROW);
    expire(store, KIND_WINDOW, max_spans);
    expire(store, KIND_QUARTER, max_spans);
    expire(store, KIND_DAY, max_spans);
    expire(store, KIND_RUN, max_runs);
    expire(store, KIND_FINDING, FINDINGS_MAX_OPEN);
}

void upkeep_trim_findings(struct store *store)
{
    size_t surplus = findings_surplus(store);
    /* More than a window can close, so that they never pile up. */
    for (size_t i = 0; i < MIN(surplus, 2 * (size_t)FINDINGS_MAX_OPEN); i++) {
        findings_delete(store, oldest_finding(store).key);
        store->dropping++;
    }
}

/* Runs or days that took the whole file would leave no recent detail, or none of each other. */
static struct victim victim_past_its_share(struct store *store)
{
    struct victim victim = {0};
    if (store->state.run_bytes > store->budget.file_bytes * 2 / 5)
        victim = victim_of(store, KIND_RUN);
    if (!victim.exists && store->state.day_bytes > store->budget.file_bytes / 5)
        victim = victim_of(store, KIND_DAY);
    if (!victim.exists && findings_surplus(store) > 0)
        victim = victim_of(store, KIND_FINDING);
    return victim;
}

static struct victim least_valuable(struct store *store)
{
    struct victim worst = victim_past_its_share(store);
    if (worst.exists)
        return worst;
    for (enum kind kind = 0; kind < KIND_WAITING_STACKS; kind++) {
        struct victim victim = victim_of(store, kind);
        if (victim.exists &&
            (!worst.exists || victim_age(store, &victim) > victim_age(store, &worst)))
            worst = victim;
    }
    for (enum kind kind = KIND_WAITING_STACKS; kind < KIND_COUNT && !worst.exists; kind++)
        worst = victim_of(store, kind);
    return worst;
}

/* One transaction. Returns how many rows it gave up. */
static size_t shed(struct store *store, size_t max_rows, int64_t max_used_bytes)
{
    size_t rows = 0;
    tables_begin(store, true);
    for (; rows < max_rows && tables_used_bytes(store) > max_used_bytes; rows++) {
        struct victim victim = least_valuable(store);
        if (!victim.exists)
            break;
        victim_remove(store, &victim);
        names_settle(&store->names);
        /* Cold stacks only ever had the room that was to spare. */
        store->dropping += victim.kind != KIND_RUN_COLD_STACKS;
    }
    tables_commit(store);
    return store->db.status < 0 ? 0 : rows;
}

bool upkeep_empty_journal(struct store *store)
{
    struct db *db = &store->db;
    if (db->status != DB_AT_CAP)
        return false;
    db->status = 0;
    return db_check_sqlite(
        db, sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL));
}

void upkeep_make_room(struct store *store, int64_t free_bytes)
{
    int64_t max_used_bytes = store->budget.file_bytes - free_bytes;
    size_t max_rows = tables_afford(store, MAX_SHED_ROWS, FILE_BYTES_PER_SHED_ROW);
    while (tables_used_bytes(store) > max_used_bytes) {
        if (shed(store, max_rows, max_used_bytes) > 0)
            continue;
        if (max_rows == 1 || !upkeep_empty_journal(store))
            return;
        max_rows = 1;
    }
}

static void running_surplus_delete(struct store *store)
{
    int64_t count = db_run(&store->db, "SELECT count(*) FROM runs WHERE stop = 0", "");
    for (; count > (int64_t)runs_max_running(store) && store->db.status == 0; count--) {
        tables_begin(store, true);
        struct victim victim = victim_of(store, KIND_RUNNING);
        victim_remove(store, &victim);
        store->dropping++;
        tables_commit(store);
    }
}

void upkeep_limit_file(struct store *store, int64_t bytes)
{
    db_script(&store->db, "PRAGMA max_page_count = %lld", (long long)(bytes / FORMAT_PAGE_BYTES));
}

/* A page that moves changes a few others, and all of them go through the journal. */
static void file_shrink(struct store *store)
{
    struct db *db = &store->db;
    int64_t pages = db_run(db, "PRAGMA page_count", "");
    while (pages * FORMAT_PAGE_BYTES > store->budget.file_bytes && db->status == 0) {
        db_script(db, "PRAGMA incremental_vacuum(64)");
        int64_t before = pages;
        pages = db_run(db, "PRAGMA page_count", "");
        if (pages == before)
            db_fail(db, -ENOSPC, "it cannot be made to fit max_size");
    }
}

void upkeep_enforce_cap(struct store *store)
{
    struct db *db = &store->db;
    int64_t bytes = db_run(db, "PRAGMA page_count", "") * FORMAT_PAGE_BYTES;
    /* Rows that were written under the old cap may need a journal to match to be deleted. */
    if (bytes > store->budget.file_bytes)
        db->guard.max_bytes = bytes;
    running_surplus_delete(store);
    if (bytes > store->budget.file_bytes) {
        upkeep_make_room(store, store->budget.spare_bytes);
        file_shrink(store);
    }
    db->guard.max_bytes = store->budget.journal_bytes;
    upkeep_limit_file(store, store->budget.file_bytes);
    if (store->path && db->status == 0)
        sqlite3_wal_checkpoint_v2(db->handle, NULL, SQLITE_CHECKPOINT_TRUNCATE, NULL, NULL);
}
