#include "history/tables/names.h"

#include "base/hash.h"
#include "history/tables/blob.h"
#include "model/profile.h"

enum {
    CACHE_NAMES = 8192,
    CACHE_BYTES = 512 << 10,
    ROW_BYTES = 32, /* what a name costs besides its text */
    /* A window changes the uses of hundreds of names. In blocks, that is only a few rows. */
    BLOCK_NAMES = 64,
};

static const char *const fixed_names[NAME_FIRST_STORED] = {
    [NAME_LABEL] = BINARY_LABEL,
    [NAME_CUT_OFF] = BINARY_CUT_OFF,
    [NAME_CALLERS_NOT_KEPT] = FRAME_CALLERS_NOT_KEPT,
};

struct block_change {
    uint64_t block;
    uint64_t touched; /* a bit for each name */
    int32_t changes[BLOCK_NAMES];
};

void names_init(struct names *names, struct db *db)
{
    *names = (struct names){.db = db};
    intern_init(&names->cache, CACHE_NAMES, CACHE_BYTES);
    intern_init(&names->blocks, INT32_MAX, UINT32_MAX);
}

static void cache_clear(struct names *names)
{
    intern_deinit(&names->cache);
    buffer_deinit(&names->cached_ids);
}

static void changes_clear(struct names *names)
{
    intern_deinit(&names->blocks);
    buffer_deinit(&names->changes);
}

void names_forget(struct names *names)
{
    cache_clear(names);
    changes_clear(names);
}

static uint64_t *cache_find(struct names *names, const char *text)
{
    int number = intern_find(&names->cache, text, strlen(text) + 1);
    return number < 0 ? NULL : &((uint64_t *)names->cached_ids.data)[number];
}

static void cache_add(struct names *names, const char *text, uint64_t id)
{
    buffer_append(&names->cached_ids, &id, sizeof id);
    if (names->cached_ids.failed || intern_add(&names->cache, text, strlen(text) + 1) < 0)
        cache_clear(names);
}

/* An index on the text itself would store it a second time. */
static uint64_t row_find_or_add(struct names *names, const char *text)
{
    for (uint64_t id = NAME_NONE + 1; id < NAME_FIRST_STORED; id++)
        if (strcmp(text, fixed_names[id]) == 0)
            return id;
    struct db *db = names->db;
    int64_t hash = (int32_t)hash_text(text);
    uint64_t id = db_run(db, "SELECT id FROM names WHERE hash = ? AND text = ?", "it", hash, text);
    if (id != NAME_NONE)
        return id;
    int64_t bytes = (int64_t)strlen(text) + ROW_BYTES;
    if (bytes > names->allowance_bytes) {
        names->refused++;
        return NAME_NONE;
    }
    names->allowance_bytes -= bytes;
    db_run(db, "INSERT INTO names VALUES (coalesce((SELECT max(id) FROM names) + 1, ?), ?, ?)",
           "iit", (int64_t)NAME_FIRST_STORED, hash, text);
    id = db->status < 0 ? NAME_NONE : (uint64_t)sqlite3_last_insert_rowid(db->handle);
    names_count_use(names, id, 0); /* so that it goes again if nothing comes to use it */
    return id;
}

uint64_t names_add(struct names *names, const char *text)
{
    uint64_t *cached = cache_find(names, text);
    if (cached && *cached != NAME_NONE)
        return *cached;
    uint64_t id = row_find_or_add(names, text);
    if (cached)
        *cached = id;
    else
        cache_add(names, text, id);
    return id;
}

void names_get(struct names *names, uint64_t id, struct buffer *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row = db_query(names->db, "SELECT text, hash FROM names WHERE id = ?", "i", id);
    buffer_truncate(out, 0);
    if (id != NAME_NONE && id < NAME_FIRST_STORED)
        buffer_append_text(out, fixed_names[id]);
    else if (db_next(names->db, row) &&
             sqlite3_column_int64(row, 1) == (int32_t)hash_text(db_text(row, 0)))
        buffer_append_text(out, db_text(row, 0));
    else
        db_fail_damaged(names->db, "a name");
    db_check(names->db, buffer_status(out));
}

static struct block_change *change_of(struct names *names, uint64_t block)
{
    struct block_change *changes = (struct block_change *)names->changes.data;
    uint32_t *hint = &names->hints[block % NAMES_HINTS];
    if (*hint < names->blocks.count && changes[*hint].block == block)
        return &changes[*hint];
    int number = intern_add(&names->blocks, &block, sizeof block);
    if (number >= 0 && (size_t)number * sizeof *changes == names->changes.size)
        buffer_append(&names->changes, &(struct block_change){.block = block}, sizeof *changes);
    if (!db_check(names->db, MIN(number, buffer_status(&names->changes))))
        return NULL;
    *hint = (uint32_t)number;
    return &((struct block_change *)names->changes.data)[number];
}

void names_count_use(struct names *names, uint64_t id, int change)
{
    bool counts = id >= NAME_FIRST_STORED && names->db->status == 0;
    struct block_change *pending = counts ? change_of(names, id / BLOCK_NAMES) : NULL;
    if (!pending)
        return;
    pending->touched |= UINT64_C(1) << (id % BLOCK_NAMES);
    pending->changes[id % BLOCK_NAMES] += change;
}

static void name_delete(struct names *names, uint64_t id)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    names_get(names, id, &text);
    uint64_t *cached = cache_find(names, buffer_text(&text));
    if (cached)
        *cached = NAME_NONE;
    db_run(names->db, "DELETE FROM names WHERE id = ?", "i", id);
}

static void block_load(struct db *db, uint64_t block, int64_t uses[BLOCK_NAMES])
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row = db_query(db, "SELECT counts FROM name_uses WHERE block = ?", "i", block);
    if (!db_next(db, row))
        return;
    struct cursor cursor = blob_unseal(db_blob(row, 0));
    for (int i = 0; i < BLOCK_NAMES; i++)
        uses[i] = (int64_t)cursor_varint_below(&cursor, NAME_LIMIT);
    if (!blob_was_read_whole(&cursor))
        db_fail_damaged(db, "the count of a name's uses");
}

static void block_settle(struct names *names, const struct block_change *pending)
{
    uint64_t block = pending->block;
    int64_t uses[BLOCK_NAMES] = {0};
    block_load(names->db, block, uses);
    CLEANUP(buffer_deinit) struct buffer counts = {0};
    bool is_used = false;
    for (int i = 0; i < BLOCK_NAMES; i++) {
        uses[i] += pending->changes[i];
        if (uses[i] < 0)
            db_fail_damaged(names->db, "the count of a name's uses");
        if (uses[i] == 0 && (pending->touched >> i & 1))
            name_delete(names, block * BLOCK_NAMES + i);
        is_used |= uses[i] > 0;
    }
    blob_put_varints(&counts, (const uint64_t *)uses, BLOCK_NAMES);
    blob_seal(&counts);
    if (is_used)
        db_run(names->db, "REPLACE INTO name_uses VALUES (?, ?)", "ib", block, &counts);
    else
        db_run(names->db, "DELETE FROM name_uses WHERE block = ?", "i", block);
}

void names_settle(struct names *names)
{
    for (uint32_t i = 0; i < names->blocks.count && names->db->status == 0; i++)
        block_settle(names, &((const struct block_change *)names->changes.data)[i]);
    changes_clear(names);
}
