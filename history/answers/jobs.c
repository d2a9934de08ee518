/* The answers to `jobs` and `job`. */
#include "base/hash.h"
#include "history/answers/hot.h"
#include "history/answers/lookup.h"
#include "history/answers/present.h"

/* These are all in the index runs_by_stop, so that counting reads no row. */
#define LIST_CONDITIONS                                                                            \
    " AND start < ?2 AND (?3 = -1 OR uid = ?3) AND (?4 IS NULL OR user = ?4 OR uid || '' = ?4)"    \
    " AND (?5 IS NULL OR scheduler = ?5)"
#define RUNNING_RUNS " FROM runs WHERE stop = 0" LIST_CONDITIONS
#define ENDED_RUNS " FROM runs WHERE stop > max(?1, 0)" LIST_CONDITIONS

/* For a container, the CPU time of all that run of its application. */
#define GROUP_CPU_SECONDS                                                                          \
    "sum(cpu_seconds) OVER (PARTITION BY CASE WHEN scheduler = '" JOB_SCHEDULER_YARN "'"           \
    " AND alias <> '' THEN 0 ELSE key END, " APPLICATION_COLUMNS ")"

enum {
    MAX_LISTED_CONTAINERS = 100,
};

struct listing {
    json_t *jobs;
    size_t bytes;
    int64_t left;         /* matching runs that the list does not cover */
    struct map passed;    /* the keys of the containers whose applications have had their turn */
    struct map oversized; /* the hashes of the applications that have too many to add up */
};

static void listing_deinit_at_exit(struct listing *listing)
{
    json_decref(listing->jobs);
    map_deinit(&listing->passed);
    map_deinit(&listing->oversized);
}

static sqlite3_stmt *list_query(struct answer *answer, const char *sql)
{
    const struct request *request = answer->request;
    return db_query(answer->db, sql, "dditt", request->from, request->to,
                    request_visible_uid(request), request->user, request->scheduler);
}

static bool wants_state(const struct request *request, const char *state)
{
    return !request->state || strcmp(request->state, state) == 0;
}

static bool list_has_room(const struct answer *answer, const struct listing *listing)
{
    return json_array_size(listing->jobs) < answer->request->limit &&
           listing->bytes <= ANSWER_MAX_LIST_BYTES;
}

/* Whether it found room, or has no place in the list. */
static bool list_take(struct answer *answer, const struct selection *selection,
                      struct listing *listing)
{
    if (!wants_state(answer->request, selection->job.end > 0 ? "ended" : "running"))
        return true;
    CLEANUP(json_decref) json_t *job = selection_present(answer, selection);
    if ((listing->bytes += answer_json_bytes(job)) > ANSWER_MAX_LIST_BYTES)
        return false;
    answer_append(answer, listing->jobs, TAKE(job));
    return true;
}

/* An application with too many containers is listed as those, or one user could end all lists. */
static int list_select(struct answer *answer, struct run *run, struct listing *listing,
                       struct selection *out, struct error *err)
{
    const struct request *request = answer->request;
    const struct job *job = &run->job;
    uint64_t hash = hash_text(job->alias) + (uint64_t)job_claimant(job);
    if (!job_is_container(job) || request->wants_containers || map_find(&listing->oversized, hash))
        return selection_of_run(answer, run, out, err);
    struct period period = {request->from, request->to};
    int status = selection_of_application(answer, run, period, out, err);
    if (status != -EINVAL)
        return status;
    selection_deinit(out);
    return map_add(&listing->oversized, hash) ? selection_of_run(answer, run, out, err)
                                              : error_no_memory(err);
}

static int list_add(struct answer *answer, int64_t key, struct listing *listing, struct error *err)
{
    CLEANUP(run_deinit) struct run run = {0};
    CLEANUP(selection_deinit) struct selection selection = {0};
    if (!runs_load(answer->store, key, &run))
        return 0;
    int status = list_select(answer, &run, listing, &selection, err);
    if (status < 0 || !list_take(answer, &selection, listing))
        return status;
    listing->left--;
    for (size_t i = 0; selection.is_application && i < selection.count; i++)
        if (!map_add(&listing->passed, (uint64_t)selection.members[i].key))
            return error_no_memory(err);
    return 0;
}

static int list_extend(struct answer *answer, const char *keys_sql, const char *count_sql,
                       struct listing *listing, struct error *err)
{
    listing->left += db_finish(answer->db, list_query(answer, count_sql));
    CLEANUP(sqlite3_reset) sqlite3_stmt *rows = list_query(answer, keys_sql);
    int status = 0;
    /* A full list still covers the other containers of its applications. */
    while (status == 0 && (list_has_room(answer, listing) || listing->passed.count > 0) &&
           db_next(answer->db, rows)) {
        int64_t key = sqlite3_column_int64(rows, 0);
        if (map_find(&listing->passed, (uint64_t)key))
            listing->left--;
        else if (list_has_room(answer, listing))
            status = list_add(answer, key, listing, err);
    }
    return status;
}

int answer_jobs(struct answer *answer, struct error *err)
{
    const struct request *request = answer->request;
    CLEANUP(listing_deinit)
    struct listing listing = {.jobs = json_array(),
                              .passed = MAP_OF(bool, SIZE_MAX),
                              .oversized = MAP_OF(bool, SIZE_MAX)};
    const char *running_sql = request->wants_containers
                                  ? "SELECT key" RUNNING_RUNS " ORDER BY cpu_seconds DESC, key"
                                  : "SELECT key" RUNNING_RUNS " ORDER BY " GROUP_CPU_SECONDS
                                    " DESC, key";
    int status = 0;
    if (wants_state(request, "running"))
        status = list_extend(answer, running_sql, "SELECT count(*)" RUNNING_RUNS, &listing, err);
    if (status == 0 && wants_state(request, "ended"))
        status = list_extend(answer, "SELECT key" ENDED_RUNS " ORDER BY stop DESC",
                             "SELECT count(*)" ENDED_RUNS, &listing, err);
    if (status < 0)
        return status;
    answer_set(answer, answer->message->body, "jobs", TAKE(listing.jobs));
    answer_set(answer, answer->message->body, "more", json_integer(listing.left));
    return 0;
}

static json_t *other_runs(struct answer *answer, const struct selection *chosen)
{
    const char *text = answer->request->job ? answer->request->job : chosen->job.id;
    struct matches matches;
    lookup_matches(answer, text, LOOKUP_MAX_RUNS, &matches);
    json_t *list = json_array();
    for (size_t i = 0; i < matches.count; i++) {
        CLEANUP(run_deinit) struct run run = {0};
        if (!runs_load(answer->store, matches.keys[i], &run) || selection_has(chosen, run.job.run))
            continue;
        json_t *job = present_run(answer, &run);
        json_object_del(job, "metrics");
        answer_append(answer, list, job);
    }
    return list;
}

static int compare_busiest_first(const void *left_member, const void *right_member)
{
    const struct member *left = left_member;
    const struct member *right = right_member;
    if (left->cpu_seconds != right->cpu_seconds)
        return left->cpu_seconds > right->cpu_seconds ? -1 : 1;
    return (left->key > right->key) - (left->key < right->key);
}

/* It leaves the members in another order. */
static json_t *containers_present(struct answer *answer, struct selection *application)
{
    qsort(application->members, application->count, sizeof *application->members,
          compare_busiest_first);
    json_t *list = json_array();
    size_t bytes = 0;
    for (size_t i = 0; i < MIN(application->count, MAX_LISTED_CONTAINERS); i++) {
        CLEANUP(run_deinit) struct run run = {0};
        if (!runs_load(answer->store, application->members[i].key, &run))
            continue;
        CLEANUP(json_decref) json_t *container = present_run(answer, &run);
        if ((bytes += answer_json_bytes(container)) > ANSWER_MAX_LIST_BYTES / 4)
            break;
        answer_append(answer, list, TAKE(container));
    }
    return list;
}

int answer_job(struct answer *answer, struct error *err)
{
    CLEANUP(selection_deinit) struct selection selection = {0};
    int status = lookup_selection(answer, &selection, err);
    if (status < 0)
        return status;
    json_t *body = answer->message->body;
    CLEANUP(json_decref) json_t *job = selection_present(answer, &selection);
    CLEANUP(span_deinit) struct span stored = {0};
    hot_load_runs(answer, &selection, &stored);
    hot_present_job(answer, &selection, &stored.stacks, job);
    answer_add_findings(answer, &selection, job);
    if (selection.is_application)
        answer_set(answer, job, "containers", containers_present(answer, &selection));
    answer_set(answer, body, "job", json_incref(job));
    answer_set(answer, body, "other_runs", other_runs(answer, &selection));
    answer_set(answer, body, "catalogue", present_catalogue(answer, job));
    return 0;
}
