#include "history/tables/spans.h"

#include <math.h>

#include "base/macros.h"

enum {
    ROLL_BATCH = 16,
    KEPT_JOBS = 64,
    FILE_BYTES_PER_JOB = 32 << 10,
    HELD_STACKS = 32768, /* in a roll-up, of which half stay when it has more */
};

static const struct {
    int64_t seconds;
    size_t kept_stacks;
} tiers[] = {
    [TIER_WINDOWS] = {1, 6144},
    [TIER_QUARTERS] = {900, 3072},
    [TIER_DAYS] = {SEC_PER_DAY, 6144},
};

#define HEAD_COLUMNS "id, until, start, last_start, stop, seconds, windows"

int64_t tier_seconds(enum tier tier)
{
    return tiers[tier].seconds;
}

void span_deinit(struct span *span)
{
    sums_deinit(&span->sums);
    shares_deinit(&span->shares);
    stacks_deinit(&span->stacks);
    wall_row_deinit(&span->wall);
}

/* Windows sort last, where SQLite appends to a table most cheaply. */
static int64_t id_of(enum tier tier, int64_t since)
{
    return (TIER_DAYS - tier) * CLOCK_LIMIT + since;
}

static int64_t head_id(const struct span_head *head)
{
    return id_of(head->tier, head->since);
}

static bool head_is_sane(const struct span_head *head)
{
    return head->until > head->since && head->until < CLOCK_LIMIT && head->windows > 0 &&
           head->windows < CLOCK_LIMIT && fabs((double)head->start) < 0x1p48 &&
           fabs((double)head->last_start) < 0x1p48 && fabs(head->stop) < 0x1p48 &&
           head->seconds >= 0 && head->seconds < 0x1p40;
}

static bool head_next(struct store *store, sqlite3_stmt *rows, enum tier tier,
                      struct span_head *out)
{
    if (!db_next(&store->db, rows))
        return false;
    *out = (struct span_head){
        .tier = tier,
        .since = sqlite3_column_int64(rows, 0) & (CLOCK_LIMIT - 1),
        .until = sqlite3_column_int64(rows, 1),
        .start = sqlite3_column_int64(rows, 2),
        .last_start = sqlite3_column_int64(rows, 3),
        .stop = sqlite3_column_double(rows, 4),
        .seconds = sqlite3_column_double(rows, 5),
        .windows = sqlite3_column_int64(rows, 6),
    };
    if (!head_is_sane(out))
        db_fail_damaged(&store->db, "the time of a span");
    return store->db.status == 0;
}

static sqlite3_stmt *heads_query(struct store *store, enum tier tier, int64_t since, int64_t until)
{
    return db_query(&store->db,
                    "SELECT " HEAD_COLUMNS " FROM spans WHERE id >= ? AND id < ? ORDER BY id", "ii",
                    id_of(tier, since), id_of(tier, until));
}

void spans_list(struct store *store, enum tier tier, int64_t since, int64_t until, size_t limit,
                struct span_heads *out)
{
    CLEANUP(sqlite3_reset) sqlite3_stmt *rows = heads_query(store, tier, since, until);
    struct span_head head;
    while (out->count < limit && head_next(store, rows, tier, &head)) {
        struct span_head *slot = ARRAY_PUSH(out->all, out->count);
        if (slot)
            *slot = head;
        else
            db_check(&store->db, -ENOMEM);
    }
}

bool spans_oldest(struct store *store, enum tier tier, struct span_head *out)
{
    CLEANUP(sqlite3_reset) sqlite3_stmt *rows = heads_query(store, tier, 0, CLOCK_LIMIT);
    return head_next(store, rows, tier, out);
}

bool spans_newest(struct store *store, enum tier tier, struct span_head *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *rows = db_query(
        &store->db, "SELECT " HEAD_COLUMNS " FROM spans WHERE id >= ? AND id < ? ORDER BY id DESC",
        "ii", id_of(tier, 0), id_of(tier, CLOCK_LIMIT));
    return head_next(store, rows, tier, out);
}

bool spans_oldest_detailed(struct store *store, enum tier tier, struct span_head *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *rows = db_query(&store->db,
                                  "SELECT " HEAD_COLUMNS " FROM spans WHERE id ="
                                  " (SELECT min(id) FROM details WHERE id >= ?) AND id < ?",
                                  "ii", id_of(tier, 0), id_of(tier, CLOCK_LIMIT));
    return head_next(store, rows, tier, out);
}

static sqlite3_stmt *sums_query(struct store *store, const struct span_head *head)
{
    return db_query(&store->db, "SELECT sums FROM spans WHERE id = ?", "i", head_id(head));
}

static struct cursor sums_blob(struct store *store, sqlite3_stmt *row)
{
    return db_next(&store->db, row) ? db_blob(row, 0) : cursor_over("", 0);
}

void spans_load_metric(struct store *store, const struct span_head *head, uint32_t metric,
                       struct sums *out)
{
    CLEANUP(sqlite3_reset) sqlite3_stmt *row = sums_query(store, head);
    struct cursor cursor = blob_unseal(sums_blob(store, row));
    int status = sums_decode_one(&cursor, metric, out);
    tables_check_decoded(store, status, &(struct cursor){0}, "a row of metrics");
}

/* Returns the size of the blob. */
static size_t sums_load(struct store *store, const struct span_head *head, struct sums *out)
{
    CLEANUP(sqlite3_reset) sqlite3_stmt *row = sums_query(store, head);
    struct cursor blob = sums_blob(store, row);
    tables_unpack_sums(store, blob, out);
    return blob.left;
}

static void stacks_load(struct store *store, const struct span_head *head, struct stacks *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row =
        db_query(&store->db, "SELECT stacks FROM details WHERE id = ?", "i", head_id(head));
    if (db_next(&store->db, row))
        tables_unpack_stacks(store, db_blob(row, 0), out);
}

bool spans_has_names(struct store *store, const struct span_head *head)
{
    CLEANUP(stacks_deinit) struct stacks stacks = {0};
    stacks_load(store, head, &stacks);
    for (size_t i = 0; i < stacks.count; i++)
        if (stacks.all[i].function != NAME_NONE)
            return true;
    return false;
}

void spans_add_sums(struct store *store, const struct span_head *head, struct sums *into)
{
    CLEANUP(sums_deinit) struct sums sums = {0};
    sums_load(store, head, &sums);
    db_check(&store->db, sums_add(into, &sums));
}

void spans_add_stacks(struct store *store, const struct span_head *head, stacks_choose_fn *choose,
                      const void *context, struct stacks *into)
{
    CLEANUP(stacks_deinit) struct stacks stacks = {0};
    stacks_load(store, head, &stacks);
    stacks_merge(into, &stacks, choose, context);
}

void spans_add_wall(struct store *store, const struct span_head *head, stacks_choose_fn *choose,
                    const void *context, struct shares *times, struct stacks *stacks)
{
    wall_rows_add(store, head_id(head), choose, context, times, stacks);
}

bool spans_add_shares(struct store *store, const struct span_head *head, stacks_choose_fn *choose,
                      const void *context, struct shares *into)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row =
        db_query(&store->db, "SELECT shares FROM details WHERE id = ?", "i", head_id(head));
    if (!db_next(&store->db, row))
        return false;
    tables_unpack_shares(store, db_blob(row, 0), choose, context, into);
    return true;
}

static void sums_count(struct store *store, const struct span_head *head, const struct sums *sums,
                       size_t bytes, int change)
{
    for (size_t i = 0; i < sums->count; i++)
        names_count_use(&store->names, sums->cells[i].text, change);
    /* Rows this large leave a part of each page empty. */
    if (head->tier == TIER_DAYS)
        store->state.day_bytes += change * (int64_t)(bytes * 3 / 2 + 64);
}

void spans_trim_shares(struct store *store, struct shares *shares)
{
    size_t jobs = tables_afford(store, KEPT_JOBS, FILE_BYTES_PER_JOB);
    if (shares->count > jobs)
        db_check(&store->db, shares_trim(shares, jobs));
}

static void details_insert(struct store *store, struct span *span)
{
    spans_trim_shares(store, &span->shares);
    shares_fold_stacks(&span->shares, &span->stacks);
    stacks_trim(&span->stacks,
                tables_afford(store, tiers[span->head.tier].kept_stacks, FILE_BYTES_PER_STACK));
    stacks_count_uses(&span->stacks, &store->names, +1);

    CLEANUP(buffer_deinit) struct buffer shares = {0};
    CLEANUP(buffer_deinit) struct buffer stacks = {0};
    tables_pack_shares(store, &span->shares, &shares);
    tables_pack_stacks(store, &span->stacks, &stacks);
    db_run(&store->db, "INSERT INTO details VALUES (?, ?, ?)", "ibb", head_id(&span->head), &shares,
           &stacks);
}

void spans_insert(struct store *store, struct span *span)
{
    const struct span_head *head = &span->head;
    if (head->tier != TIER_WINDOWS)
        sums_drop_momentary(&span->sums);
    CLEANUP(buffer_deinit) struct buffer sums = {0};
    tables_pack_sums(&span->sums, &sums);
    sums_count(store, head, &span->sums, sums.size, +1);
    db_run(&store->db, "INSERT INTO spans VALUES (?, ?, ?, ?, ?, ?, ?, ?)", "iiiiddib",
           head_id(head), head->until, head->start, head->last_start, head->stop, head->seconds,
           head->windows, &sums);
    details_insert(store, span);
    wall_rows_insert(store, head_id(head), &span->wall, tiers[head->tier].kept_stacks);
}

void spans_strip_stacks(struct store *store, const struct span_head *head)
{
    CLEANUP(stacks_deinit) struct stacks stacks = {0};
    CLEANUP(buffer_deinit) struct buffer blob = {0};
    stacks_load(store, head, &stacks);
    stacks_count_uses(&stacks, &store->names, -1);
    stacks_trim(&stacks, 0);
    tables_pack_stacks(store, &stacks, &blob);
    db_run(&store->db, "UPDATE details SET stacks = ? WHERE id = ?", "bi", &blob, head_id(head));
    wall_rows_delete(store, head_id(head));
}

void spans_delete_details(struct store *store, const struct span_head *head)
{
    CLEANUP(stacks_deinit) struct stacks stacks = {0};
    stacks_load(store, head, &stacks);
    stacks_count_uses(&stacks, &store->names, -1);
    db_run(&store->db, "DELETE FROM details WHERE id = ?", "i", head_id(head));
    wall_rows_delete(store, head_id(head));
}

void spans_delete(struct store *store, const struct span_head *head)
{
    CLEANUP(sums_deinit) struct sums sums = {0};
    size_t bytes = sums_load(store, head, &sums);
    sums_count(store, head, &sums, bytes, -1);
    spans_delete_details(store, head);
    db_run(&store->db, "DELETE FROM spans WHERE id = ?", "i", head_id(head));
}

/* Whether `next` goes into the same span of `tier` as `last`. */
static bool head_continues(const struct span_head *last, const struct span_head *next,
                           enum tier tier)
{
    return next->start >= last->last_start &&
           next->start / tier_seconds(tier) == last->start / tier_seconds(tier);
}

static void span_absorb(struct store *store, struct span *into, const struct span_head *part)
{
    struct span_head *head = &into->head;
    if (head->windows == 0) {
        head->since = part->since;
        head->start = part->start;
        head->stop = part->stop;
    }
    head->until = part->until;
    head->last_start = part->last_start;
    head->stop = fmax(head->stop, part->stop);
    head->seconds += part->seconds;
    head->windows += part->windows;
    spans_add_sums(store, part, &into->sums);
    spans_add_shares(store, part, NULL, NULL, &into->shares);
    spans_add_stacks(store, part, NULL, NULL, &into->stacks);
    if (into->stacks.count > HELD_STACKS)
        stacks_trim(&into->stacks, HELD_STACKS / 2);
    spans_add_wall(store, part, NULL, NULL, &into->wall.times, &into->wall.stacks);
    if (into->wall.stacks.count > HELD_STACKS)
        stacks_trim(&into->wall.stacks, HELD_STACKS / 2);
}

/* How many of the waiting spans go up now. The newest never does, as it may still grow. */
static size_t batch_size(const struct span_heads *waiting, enum tier next_tier)
{
    for (size_t i = 1; i < waiting->count; i++)
        if (i == ROLL_BATCH || !head_continues(&waiting->all[i - 1], &waiting->all[i], next_tier))
            return i;
    return 0;
}

void spans_roll_up(struct store *store, enum tier tier)
{
    CLEANUP(span_heads_deinit) struct span_heads waiting = {0};
    spans_list(store, tier, store->state.rolled[tier], CLOCK_LIMIT, ROLL_BATCH + 1, &waiting);
    CLEANUP(span_deinit) struct span sum = {.head.tier = tier + 1};
    size_t count = batch_size(&waiting, sum.head.tier);
    if (count == 0)
        return;
    struct span_head open;
    if (spans_newest(store, sum.head.tier, &open) &&
        head_continues(&open, &waiting.all[0], sum.head.tier)) {
        span_absorb(store, &sum, &open);
        spans_delete(store, &open);
    }
    for (size_t i = 0; i < count; i++)
        span_absorb(store, &sum, &waiting.all[i]);
    spans_insert(store, &sum);
    store->state.rolled[tier] = sum.head.until;
}
