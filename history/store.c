#include "history/store.h"

#include <math.h>

#include "history/answers/answer.h"
#include "history/append.h"
#include "history/tables/runs.h"
#include "history/tables/spans.h"
#include "history/upkeep.h"

/* A window is closed a moment after its second has begun. */
#define LATENESS_SECONDS 0.1

static int status_take(struct store *store, const char *action, struct error *err)
{
    int status = db_take_status(&store->db, err);
    if (status == 0)
        return 0;
    return error_wrap(err, status == DB_AT_CAP ? -ENOSPC : status, "cannot %s %s", action,
                      store->path ? store->path : "the history in memory");
}

static void writer_prepare(struct store *store)
{
    upkeep_enforce_cap(store);
    if (!format_is_old(&store->db))
        return;
    /* An upgrade gives nothing up unless the file is full. */
    format_upgrade(&store->db);
    if (!upkeep_empty_journal(store))
        return;
    upkeep_make_room(store, store->budget.spare_bytes);
    format_upgrade(&store->db);
}

int store_open(const struct store_options *options, struct store **out, struct error *err)
{
    if (!options->is_read_only && options->max_bytes < STORE_LEAST_BYTES)
        return error_set(err, -EINVAL, "history needs a max_size of 1M or more");
    CLEANUP(store_close) struct store *store = calloc(1, sizeof *store);
    if (!store || (options->path && !(store->path = strdup(options->path))))
        return error_no_memory(err);
    store->is_read_only = options->is_read_only;
    store->budget = format_budget(MAX(options->max_bytes, STORE_LEAST_BYTES));
    names_init(&store->names, &store->db);
    format_open(&store->db, options);
    if (!store->is_read_only)
        writer_prepare(store);
    int status = status_take(store, "open", err);
    if (status == 0)
        *out = TAKE(store);
    return status;
}

void store_close(struct store *store)
{
    if (!store)
        return;
    names_forget(&store->names);
    packer_deinit(&store->packer);
    db_close(&store->db);
    free(store->path);
    free(store);
}

static void append_attempt(struct store *store, const struct window *window, enum thrift thrift,
                           int64_t free_bytes)
{
    upkeep_make_room(store, free_bytes);
    tables_begin(store, true);
    append_window(store, window, APPEND_PROFILE | APPEND_WALL, thrift);
    spans_roll_up(store, TIER_WINDOWS);
    spans_roll_up(store, TIER_QUARTERS);
    /* More runs may expire than a window can add, so that they never pile up. */
    if (thrift == THRIFT_NONE)
        upkeep_expire(store, window->usage_count + 8);
    tables_commit(store);
}

int store_append(struct store *store, const struct window *window, struct error *err)
{
    db_check(&store->db, store->is_read_only ? -EROFS : 0);
    append_attempt(store, window, THRIFT_NONE, store->budget.spare_bytes);
    for (enum thrift thrift = 0; thrift <= THRIFT_NO_NEW_RUNS && upkeep_empty_journal(store);
         thrift++)
        append_attempt(store, window, thrift, 3 * store->budget.spare_bytes);
    return status_take(store, "write to", err);
}

int store_list_running(struct store *store, struct job **jobs, size_t *count, struct error *err)
{
    CLEANUP(free) struct job *found = NULL;
    size_t found_count = 0;
    tables_begin(store, false);
    sqlite3_stmt *rows = db_query(&store->db,
                                  "SELECT key FROM runs WHERE stop = 0 UNION ALL SELECT * FROM"
                                  " (SELECT key FROM runs WHERE stop > 0 AND NOT by_environment"
                                  " ORDER BY stop DESC LIMIT 200)",
                                  "");
    while (db_next(&store->db, rows)) {
        CLEANUP(run_deinit) struct run run = {0};
        if (!runs_load(store, sqlite3_column_int64(rows, 0), &run))
            continue;
        struct job *job = ARRAY_PUSH(found, found_count);
        if (job)
            *job = run.job;
        else
            db_check(&store->db, -ENOMEM);
    }
    sqlite3_reset(rows);
    db_rollback(&store->db);
    int status = status_take(store, "read", err);
    *count = status < 0 ? 0 : found_count;
    *jobs = status < 0 ? NULL : TAKE(found);
    return status;
}

/*
 * Recent windows are appended in a transaction that is never committed, so the answer is just what
 * it will be later. Its pages stay in memory, where neither the cap nor a full disk is in the way.
 */
static void trial_begin(struct store *store, const struct question *question, unsigned parts)
{
    db_check(&store->db, store->is_read_only ? -EROFS : 0);
    upkeep_limit_file(store, 2 * store->budget.file_bytes + (64 << 20));
    db_script(&store->db, "PRAGMA cache_spill = OFF");
    tables_begin(store, true);
    for (size_t i = 0; i < question->recent_count; i++)
        append_window(store, question->recent[i], parts, THRIFT_NONE);
}

static unsigned parts_needed(const struct request *request)
{
    if (request->is_wall)
        return APPEND_WALL;
    return request->kind == REQUEST_JOB || request->kind == REQUEST_SPAN ? APPEND_PROFILE : 0;
}

static void trial_end(struct store *store)
{
    tables_abandon(store);
    db_script(&store->db, "PRAGMA cache_spill = ON");
    upkeep_limit_file(store, store->budget.file_bytes);
}

int store_answer(struct store *store, const struct question *question, struct message *out,
                 struct error *err)
{
    struct request request;
    int status = request_parse(question->request, question->viewer, &request, err);
    if (status < 0)
        return status;
    if (question->recent_count > 0)
        trial_begin(store, question, parts_needed(&request));
    else
        tables_begin(store, false);
    CLEANUP(message_deinit) struct message message = {0};
    status = answer_request(store, &request, &message, err);
    int failure = status_take(store, "read", err);
    if (question->recent_count > 0)
        trial_end(store);
    else
        db_rollback(&store->db);
    if (failure == 0)
        failure = status_take(store, "read", err);
    db_take_status(&store->db, NULL);
    if (failure < 0 || status < 0)
        return failure < 0 ? failure : status;
    *out = (struct message){TAKE(message.body), TAKE(message.profile)};
    return 0;
}

struct store_extent store_measure(struct store *store)
{
    struct store_extent extent = {.dropped = store->dropped};
    extent.bytes = store->path ? format_bytes_on_disk(store->path)
                               : db_run(&store->db, "PRAGMA page_count", "") * FORMAT_PAGE_BYTES;
    int64_t since = CLOCK_LIMIT;
    for (enum tier tier = TIER_WINDOWS; tier <= TIER_DAYS; tier++) {
        struct span_head head;
        if (spans_oldest(store, tier, &head) && head.since < since) {
            since = head.since;
            extent.first = head.start;
        }
    }
    extent.is_damaged = db_take_status(&store->db, NULL) == -EBADMSG;
    return extent;
}

int64_t store_end(struct store *store)
{
    struct span_head head;
    bool has_window = spans_newest(store, TIER_WINDOWS, &head);
    db_take_status(&store->db, NULL);
    return has_window ? MAX(head.start + 1, (int64_t)ceil(head.stop - LATENESS_SECONDS)) : 0;
}
