#include "history/answers/answer.h"

/* Over a million rows: far more than a fair question reads, and still about a second. */
enum {
    MAX_SQLITE_STEPS = 30 * 1000 * 1000,
    STEPS_PER_LOOK = 10 * 1000,
};

void answer_set(struct answer *answer, json_t *object, const char *key, json_t *value)
{
    db_check(answer->db, json_object_set_new(object, key, value) < 0 ? -ENOMEM : 0);
}

void answer_append(struct answer *answer, json_t *list, json_t *value)
{
    db_check(answer->db, json_array_append_new(list, value) < 0 ? -ENOMEM : 0);
}

size_t answer_json_bytes(const json_t *json)
{
    return json_dumpb(json, NULL, 0, JSON_COMPACT | JSON_REAL_PRECISION(15)) + 1;
}

static int is_past_steps(void *steps)
{
    return (*(int64_t *)steps += STEPS_PER_LOOK) > MAX_SQLITE_STEPS;
}

int answer_request(struct store *store, const struct request *request, struct message *out,
                   struct error *err)
{
    static int (*const answers[])(struct answer *, struct error *) = {
        [REQUEST_JOBS] = answer_jobs,         [REQUEST_JOB] = answer_job,
        [REQUEST_SPAN] = answer_span,         [REQUEST_SERIES] = answer_series,
        [REQUEST_FINDINGS] = answer_findings,
    };
    struct db *db = &store->db;
    struct answer answer = {.store = store, .db = db, .request = request, .message = out};
    known_metrics_load(&answer.known, db);
    CLEANUP(catalogue_release) struct catalogue *catalogue UNUSED = answer.known.catalogue;
    out->body =
        json_pack("{ss sb}", "type", request->type, "names_hidden", !request->viewer.is_trusted);
    if (!db_check(db, out->body ? 0 : -ENOMEM))
        return 0;

    int64_t steps = 0;
    sqlite3_progress_handler(db->handle, STEPS_PER_LOOK, is_past_steps, &steps);
    int status = answers[request->kind](&answer, err);
    sqlite3_progress_handler(db->handle, 0, NULL, NULL);
    /*
     * The margin is for the fields that the socket adds. The most points of a series always fit,
     * and measuring them would take as long as finding them.
     */
    if (status == 0 && request->kind != REQUEST_SERIES &&
        answer_json_bytes(out->body) > MESSAGE_MAX_LINE_BYTES - 256)
        db_check(db, -E2BIG);
    if (db->status != -E2BIG)
        return status;
    db_take_status(db, NULL);
    return error_set(err, -EINVAL,
                     "that is too much at once; ask for a shorter time or fewer rows");
}
