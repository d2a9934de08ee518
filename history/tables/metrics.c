#include "history/tables/metrics.h"

#include <ctype.h>

#include "base/hash.h"

static bool is_slot_name(const char *name)
{
    const char *number = name + strcspn(name, "0123456789_");
    return isdigit((unsigned char)*number) && number[strspn(number, "0123456789")] == '_';
}

bool metric_is_momentary(const struct metric *metric)
{
    bool has_slots = !strcmp(metric->group, GROUP_HOT) || !strcmp(metric->group, GROUP_JOBS);
    return metric->kind == METRIC_TEXT || (has_slots && is_slot_name(metric->name));
}

static uint64_t catalogue_hash(const struct catalogue *catalogue)
{
    uint64_t hash = 1;
    for (size_t i = 0; i < catalogue->count; i++) {
        const struct metric *metric = &catalogue->metrics[i];
        const char *texts[] = {metric->name, metric->units, metric->group};
        for (size_t j = 0; j < ARRAY_SIZE(texts); j++)
            hash = hash_bytes(texts[j], strlen(texts[j]), hash + metric->kind);
    }
    return hash;
}

static uint32_t metric_store(struct db *db, const struct metric *metric, int64_t clock)
{
    const char *kind = metric_kind_name(metric->kind);
    int64_t id = db_run(
        db, "SELECT id FROM metrics WHERE name = ? AND kind = ? AND units = substr(?, 1, 64)",
        "ttt", metric->name, kind, metric->units);
    /* The texts are cut so that a whole catalogue fits in an answer. */
    db_run(db,
           "REPLACE INTO metrics VALUES (nullif(?, 0), ?, ?, substr(?, 1, 64), substr(?, 1, 64),"
           " substr(?, 1, 100), substr(?, 1, 300), ?)",
           "itttttti", id, metric->name, kind, metric->units, metric->group, metric->title,
           metric->description, clock);
    return (uint32_t)sqlite3_last_insert_rowid(db->handle);
}

void numbering_update(struct numbering *numbering, struct db *db, const struct catalogue *catalogue,
                      int64_t clock)
{
    uint64_t hash = catalogue_hash(catalogue);
    if (hash == numbering->hash)
        return;
    numbering->hash = hash;
    for (size_t i = 0; i < catalogue->count; i++) {
        numbering->ids[i] = metric_store(db, &catalogue->metrics[i], clock);
        numbering->is_momentary[i] = metric_is_momentary(&catalogue->metrics[i]);
    }
    /* That is room for the node's catalogue and the jobs'. Cells of the others are passed over. */
    db_run(db,
           "DELETE FROM metrics WHERE id IN"
           " (SELECT id FROM metrics ORDER BY listed DESC LIMIT -1 OFFSET ?)",
           "i", (int64_t)2 * CATALOGUE_MAX_METRICS);
}

void numbering_sum(const struct numbering *numbering, struct names *names,
                   const struct window *window, struct sums *out)
{
    out->seconds = window->seconds > 0 ? window->seconds : 0;
    for (size_t i = 0; i < window->catalogue->count; i++) {
        struct reading reading = window->readings[i];
        uint64_t text = reading.text ? names_add(names, reading.text) : NAME_NONE;
        if (reading.text && text == NAME_NONE)
            reading.value = value_missing(VALUE_UNAVAILABLE);
        struct cell cell = cell_from_reading(numbering->ids[i], window->catalogue->metrics[i].kind,
                                             &reading, out->seconds);
        cell.is_momentary = numbering->is_momentary[i];
        cell.text = text;
        db_check(names->db, sums_add_cell(out, &cell));
    }
}

void known_metrics_load(struct known_metrics *known, struct db *db)
{
    known->catalogue = catalogue_create();
    db_check(db, known->catalogue ? 0 : -ENOMEM);
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *rows = db_query(db,
                                  "SELECT id, name, kind, family, title, units, description"
                                  " FROM metrics ORDER BY listed DESC, id",
                                  "");
    while (db_next(db, rows)) {
        int kind = metric_kind_parse(db_text(rows, 2));
        struct metric metric = {db_text(rows, 1), (enum metric_kind)kind, db_text(rows, 3),
                                db_text(rows, 4), db_text(rows, 5),       db_text(rows, 6)};
        int index = kind < 0 ? kind : catalogue_add(known->catalogue, &metric, NULL);
        if (index >= 0)
            known->ids[index] = (uint32_t)sqlite3_column_int64(rows, 0);
        else if (index == -EINVAL)
            db_fail_damaged(db, "a metric");
        else if (index == -ENOMEM)
            db_check(db, index);
    }
}
