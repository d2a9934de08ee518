/* The answer to `findings`, and a job's own. */
#include "history/tables/findings.h"

#include "history/answers/lookup.h"

enum {
    MAX_OF_A_JOB = 20,
};

#define APPLICATION "CASE scheduler WHEN '" JOB_SCHEDULER_YARN "' THEN alias END"

/* To ask by job is to learn whose a finding is, so then only the viewer's own count. */
#define MATCHING                                                                                   \
    " FROM findings WHERE since < ?2 AND (is_open OR closed_at > ?1) "                             \
    " AND (?3 = 0 OR run = ?3 OR ?4 IN (" APPLICATION ", 'yarn:' || " APPLICATION "))"             \
    " AND (?4 IS NULL OR ?4 IN (job, alias, scheduler || ':' || job, scheduler || ':' || alias))"  \
    " AND (?5 = -1 OR uid = ?5)"
#define LATEST_FIRST " ORDER BY since DESC, id"

/* False if the answer has no room for it. */
static bool list_extend(struct answer *answer, int64_t id, size_t *bytes, json_t *list)
{
    struct viewer viewer = answer->request->viewer;
    struct finding finding;
    if (!findings_load(answer->store, id, &finding))
        return false;
    if (!viewer.is_trusted && !finding_belongs_to(&finding, viewer.uid))
        finding_hide(&finding);
    CLEANUP(json_decref) json_t *json = finding_to_json(&finding);
    if ((*bytes += answer_json_bytes(json)) > ANSWER_MAX_LIST_BYTES)
        return false;
    answer_append(answer, list, TAKE(json));
    return true;
}

/* A new list of the findings whose ids are in `rows`. */
static json_t *list_make(struct answer *answer, sqlite3_stmt *rows, size_t limit)
{
    json_t *list = json_array();
    size_t bytes = 0;
    for (bool has_room = true;
         has_room && json_array_size(list) < limit && db_next(answer->db, rows);)
        has_room = list_extend(answer, sqlite3_column_int64(rows, 0), &bytes, list);
    sqlite3_reset(rows);
    return list;
}

static sqlite3_stmt *matching_query(struct answer *answer, const char *sql)
{
    const struct request *request = answer->request;
    return db_query(answer->db, sql, "dditi", request->from, request->to, (int64_t)request->run,
                    request->job,
                    request_names_job(request) ? request_visible_uid(request) : ANY_UID);
}

int answer_findings(struct answer *answer, struct error *err)
{
    int64_t count = findings_have_table(answer->store)
                        ? db_finish(answer->db, matching_query(answer, "SELECT count(*)" MATCHING))
                        : 0;
    /* A mistyped id must not pass for a job that did well. */
    CLEANUP(selection_deinit) struct selection job = {0};
    if (count == 0 && request_names_job(answer->request) && lookup_selection(answer, &job, err) < 0)
        return -ENODATA;
    json_t *list =
        count == 0 ? json_array()
                   : list_make(answer, matching_query(answer, "SELECT id" MATCHING LATEST_FIRST),
                               answer->request->limit);
    json_t *body = answer->message->body;
    answer_set(answer, body, "more", json_integer(count - (int64_t)json_array_size(list)));
    answer_set(answer, body, "findings", list);
    return 0;
}

void answer_add_findings(struct answer *answer, const struct selection *selection, json_t *job)
{
    struct db *db = answer->db;
    json_t *list = json_array();
    int64_t count = 0;
    if (findings_have_table(answer->store)) {
        CLEANUP(sqlite3_reset)
        sqlite3_stmt *rows =
            selection->is_application
                ? db_query(db, "SELECT id, run FROM findings WHERE alias = ?" LATEST_FIRST, "t",
                           selection->job.id)
                : db_query(db, "SELECT id, run FROM findings WHERE run = ?" LATEST_FIRST, "i",
                           (int64_t)selection->job.run);
        size_t bytes = 0;
        while (db_next(db, rows))
            if (selection_has(selection, (uint64_t)sqlite3_column_int64(rows, 1)) &&
                count++ < MAX_OF_A_JOB)
                list_extend(answer, sqlite3_column_int64(rows, 0), &bytes, list);
    }
    answer_set(answer, job, "more_findings", json_integer(count - (int64_t)json_array_size(list)));
    answer_set(answer, job, "findings", list);
}
