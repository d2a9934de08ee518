#include "history/answers/lookup.h"

#include <inttypes.h>

#include "base/text.h"

#define MATCH_CONDITIONS                                                                           \
    " AND by_environment = ?2 AND (?3 IS NULL OR scheduler = ?3) AND (?4 = -1 OR uid = ?4)"        \
    " ORDER BY first_clock DESC, start DESC"

/* One way to read "slurm:4_1". */
struct spelling {
    const char *scheduler; /* or NULL */
    const char *id;
};

struct spellings {
    char scheduler[sizeof((struct job){0}).scheduler];
    struct spelling all[2];
    size_t count;
};

static void spellings_init(struct spellings *spellings, const char *text)
{
    *spellings = (struct spellings){0};
    size_t length = strcspn(text, ":");
    if (text[length] && length < sizeof spellings->scheduler) {
        memcpy(spellings->scheduler, text, length);
        spellings->all[spellings->count++] =
            (struct spelling){spellings->scheduler, text + length + 1};
    }
    spellings->all[spellings->count++] = (struct spelling){NULL, text};
}

static void matches_add(struct answer *answer, struct spelling spelling, bool is_by_environment,
                        bool is_alias, size_t limit, struct matches *matches)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *rows = db_query(answer->db,
                                  is_alias ? "SELECT key FROM runs WHERE alias = ?1 AND alias <> "
                                             "'' AND alias <> id" MATCH_CONDITIONS
                                           : "SELECT key FROM runs WHERE id = ?1" MATCH_CONDITIONS,
                                  "titi", spelling.id, (int64_t)is_by_environment,
                                  spelling.scheduler, request_visible_uid(answer->request));
    while (matches->count < limit && db_next(answer->db, rows))
        matches->keys[matches->count++] = sqlite3_column_int64(rows, 0);
}

/* Users write their environments, and so an alias too: neither may put a job in another's place. */
void lookup_matches(struct answer *answer, const char *text, size_t limit, struct matches *out)
{
    struct spellings spellings;
    spellings_init(&spellings, text);
    out->count = 0;
    for (int is_by_environment = 0; is_by_environment < 2; is_by_environment++)
        for (int is_alias = 0; is_alias < 2; is_alias++)
            for (size_t i = 0; i < spellings.count; i++)
                matches_add(answer, spellings.all[i], is_by_environment, is_alias, limit, out);
}

static bool run_suits(const struct request *request, const struct job *job)
{
    int64_t uid = request_visible_uid(request);
    return (uid == ANY_UID || uid == job->uid) &&
           (!request->job || job_called(job, request->job) != JOB_CALL_NONE);
}

static int run_find(struct answer *answer, struct run *out, struct error *err)
{
    const struct request *request = answer->request;
    struct matches matches = {0};
    if (request->run)
        matches.keys[0] = runs_key_of(answer->store, request->run);
    else
        lookup_matches(answer, request->job, 1, &matches);
    if (runs_load(answer->store, matches.keys[0], out) && run_suits(request, &out->job))
        return 0;
    const char *whose = request->viewer.is_trusted ? "" : " of yours";
    if (request->run)
        return error_set(err, -ENODATA, "history has no such job%s with the run %" PRIu64, whose,
                         request->run);
    char id[sizeof out->job.id];
    TEXT_COPY(id, request->job);
    text_make_printable(id);
    return error_set(err, -ENODATA, "history has no job \"%s\"%s%s", id, whose,
                     id[strspn(id, "0123456789")] ? ""
                                                  : "; an array's tasks go by ids such as 4_1");
}

int lookup_selection(struct answer *answer, struct selection *out, struct error *err)
{
    CLEANUP(run_deinit) struct run run = {0};
    int status = run_find(answer, &run, err);
    if (status < 0)
        return status;
    const struct request *request = answer->request;
    struct period period = {request->from, request->to};
    return request->job && job_is_called_as_application(&run.job, request->job)
               ? selection_of_application(answer, &run, period, out, err)
               : selection_of_run(answer, &run, out, err);
}
