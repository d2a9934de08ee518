#include "history/tables/findings.h"

#include <math.h>

#include "model/json.h"

enum {
    MAX_CLOSED = 10000,
    FILE_BYTES_PER_CLOSED = 16 << 10,
    REFRESH_MS = 15 * 60 * 1000,
};

/* A level that moved by more than this share does not wait for REFRESH_MS. */
#define NOTABLE_MOVE 0.05

bool findings_have_table(struct store *store)
{
    return format_has(&store->db, FORMAT_WITH_FINDINGS);
}

/* Its words are left out, because they depend on the reader's day and zone. */
static void finding_pack(struct store *store, const struct finding *finding, struct buffer *out)
{
    CLEANUP(json_decref) json_t *json = finding_to_json(finding);
    json_object_del(json, "text");
    json_object_del(json, "command");
    json_write_line(json, out);
    blob_compress(&store->packer, out);
}

bool findings_load(struct store *store, int64_t id, struct finding *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *row = db_query(&store->db, "SELECT body FROM findings WHERE id = ?", "i", id);
    if (!db_next(&store->db, row))
        return false;
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    int status = blob_expand(&store->packer, db_blob(row, 0), &bytes);
    CLEANUP(json_decref) json_t *json = NULL;
    if (status == 0)
        status = json_parse(buffer_text(&bytes), bytes.size, &json);
    *out = finding_from_json(json);
    if (status == -ENOMEM)
        db_check(&store->db, status);
    else if (status < 0 || out->id != (uint64_t)id)
        db_fail_damaged(&store->db, "a finding");
    return store->db.status == 0;
}

static void finding_write(struct store *store, const struct finding *f)
{
    CLEANUP(buffer_deinit) struct buffer body = {0};
    finding_pack(store, f, &body);
    db_run(&store->db, "REPLACE INTO findings VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
           "iiiiiitttib", (int64_t)f->id, (int64_t)(f->state == FINDING_OPEN), store->state.clock,
           f->since, f->closed_at, (int64_t)f->job.run, f->job.scheduler, f->job.id, f->job.alias,
           (int64_t)f->job.uid, &body);
}

static bool has_moved(double stored, double now, double share)
{
    return fabs(now - stored) > share * fabs(stored);
}

static bool evidence_differs(const struct finding *a, const struct finding *b)
{
    return a->state != b->state || a->severity != b->severity || a->since != b->since ||
           a->job.run != b->job.run || a->usual_from != b->usual_from ||
           strcmp(a->function, b->function) != 0 || strcmp(a->build_after, b->build_after) != 0;
}

static bool needs_writing(struct store *store, const struct finding *finding)
{
    struct finding stored;
    if (finding->is_news || !findings_load(store, (int64_t)finding->id, &stored) ||
        evidence_differs(&stored, finding))
        return true;
    int64_t written =
        db_run(&store->db, "SELECT clock FROM findings WHERE id = ?", "i", (int64_t)finding->id);
    /* JSON keeps 15 digits. */
    double share = written <= store->state.clock - REFRESH_MS ? 1e-9 : NOTABLE_MOVE;
    return has_moved(stored.before, finding->before, share) ||
           has_moved(stored.after, finding->after, share) ||
           has_moved(stored.job_percent, finding->job_percent, share);
}

static bool window_lists(const struct window *window, int64_t id)
{
    for (size_t i = 0; i < window->finding_count; i++)
        if (window->findings[i].id == (uint64_t)id)
            return true;
    return false;
}

static size_t unlisted_lapse(struct store *store, const struct window *window)
{
    int64_t ids[FINDINGS_MAX_OPEN];
    size_t count = 0;
    sqlite3_stmt *rows = db_query(&store->db, "SELECT id FROM findings WHERE is_open = 1", "");
    while (count < ARRAY_SIZE(ids) && db_next(&store->db, rows))
        if (!window_lists(window, sqlite3_column_int64(rows, 0)))
            ids[count++] = sqlite3_column_int64(rows, 0);
    sqlite3_reset(rows);
    struct finding finding;
    for (size_t i = 0; i < count && findings_load(store, ids[i], &finding); i++) {
        finding.state = FINDING_LAPSED;
        finding.closed_at = MAX(window->start, finding.detected_at);
        finding_write(store, &finding);
    }
    return count;
}

size_t findings_record(struct store *store, const struct window *window)
{
    size_t closed = unlisted_lapse(store, window);
    for (size_t i = 0; i < window->finding_count; i++) {
        const struct finding *finding = &window->findings[i];
        if (needs_writing(store, finding))
            finding_write(store, finding);
        closed += finding->state != FINDING_OPEN;
    }
    return closed;
}

size_t findings_surplus(struct store *store)
{
    if (!findings_have_table(store))
        return 0;
    size_t count =
        (size_t)db_run(&store->db, "SELECT count(*) FROM findings WHERE is_open = 0", "");
    return count - MIN(count, tables_afford(store, MAX_CLOSED, FILE_BYTES_PER_CLOSED));
}

void findings_delete(struct store *store, int64_t id)
{
    db_run(&store->db, "DELETE FROM findings WHERE id = ?", "i", id);
}
