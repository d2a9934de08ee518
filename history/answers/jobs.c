/* The answers to `jobs` and `job`. */
#include "history/answers/hot.h"
#include "history/answers/lookup.h"
#include "history/answers/present.h"

/* These are all in the index runs_by_stop, so that counting reads no row. */
#define LIST_CONDITIONS                                                                            \
    " AND start < ?2 AND (?3 = -1 OR uid = ?3) AND (?4 IS NULL OR user = ?4 OR uid || '' = ?4)"    \
    " AND (?5 IS NULL OR scheduler = ?5)"
#define RUNNING_RUNS " FROM runs WHERE stop = 0" LIST_CONDITIONS
#define ENDED_RUNS " FROM runs WHERE stop > max(?1, 0)" LIST_CONDITIONS

struct listing {
    json_t *jobs;
    size_t bytes;
    int64_t matching;
};

static sqlite3_stmt *list_query(struct answer *answer, const char *sql)
{
    const struct request *request = answer->request;
    return db_query(answer->db, sql, "dditt", request->from, request->to,
                    request_visible_uid(request), request->user, request->scheduler);
}

static void list_extend(struct answer *answer, const char *keys_sql, const char *count_sql,
                        struct listing *listing)
{
    listing->matching += db_finish(answer->db, list_query(answer, count_sql));
    CLEANUP(sqlite3_reset) sqlite3_stmt *rows = list_query(answer, keys_sql);
    while (json_array_size(listing->jobs) < answer->request->limit &&
           listing->bytes <= ANSWER_MAX_LIST_BYTES && db_next(answer->db, rows)) {
        CLEANUP(run_deinit) struct run run = {0};
        if (!runs_load(answer->store, sqlite3_column_int64(rows, 0), &run))
            continue;
        CLEANUP(json_decref) json_t *job = present_run(answer, &run);
        listing->bytes += answer_json_bytes(job);
        if (listing->bytes <= ANSWER_MAX_LIST_BYTES)
            answer_append(answer, listing->jobs, TAKE(job));
    }
}

static bool wants_state(const struct request *request, const char *state)
{
    return !request->state || strcmp(request->state, state) == 0;
}

int answer_jobs(struct answer *answer, struct error *err UNUSED)
{
    struct listing listing = {.jobs = json_array()};
    if (wants_state(answer->request, "running"))
        list_extend(answer, "SELECT key" RUNNING_RUNS " ORDER BY cpu_seconds DESC, key",
                    "SELECT count(*)" RUNNING_RUNS, &listing);
    if (wants_state(answer->request, "ended"))
        list_extend(answer, "SELECT key" ENDED_RUNS " ORDER BY stop DESC",
                    "SELECT count(*)" ENDED_RUNS, &listing);
    int64_t more = listing.matching - (int64_t)json_array_size(listing.jobs);
    answer_set(answer, answer->message->body, "jobs", listing.jobs);
    answer_set(answer, answer->message->body, "more", json_integer(more));
    return 0;
}

static json_t *other_runs(struct answer *answer, const struct run *chosen)
{
    const char *text = answer->request->job ? answer->request->job : chosen->job.id;
    struct matches matches;
    lookup_matches(answer, text, LOOKUP_MAX_RUNS, &matches);
    json_t *list = json_array();
    for (size_t i = 0; i < matches.count; i++) {
        CLEANUP(run_deinit) struct run run = {0};
        if (matches.keys[i] == chosen->key || !runs_load(answer->store, matches.keys[i], &run))
            continue;
        json_t *job = present_run(answer, &run);
        json_object_del(job, "metrics");
        answer_append(answer, list, job);
    }
    return list;
}

int answer_job(struct answer *answer, struct error *err)
{
    CLEANUP(run_deinit) struct run run = {0};
    int status = lookup_run(answer, &run, err);
    if (status < 0)
        return status;
    json_t *body = answer->message->body;
    CLEANUP(json_decref) json_t *job = present_run(answer, &run);
    hot_present_run(answer, &run, job);
    answer_add_findings(answer, run.job.run, job);
    answer_set(answer, body, "job", json_incref(job));
    answer_set(answer, body, "other_runs", other_runs(answer, &run));
    answer_set(answer, body, "catalogue", present_catalogue(answer, job));
    return 0;
}
