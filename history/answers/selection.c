#include "history/answers/selection.h"

#include <math.h>

#include "base/text.h"
#include "history/answers/present.h"

enum {
    MAX_MAPPED_CONTAINERS = 2 * SELECTION_MAX_CONTAINERS
};

/* The last two terms let it use the index runs_by_alias. */
#define CONTAINERS                                                                                 \
    " FROM runs WHERE scheduler = '" JOB_SCHEDULER_YARN "' AND (?1 = -1 OR uid = ?1)"              \
    " AND start < ?3 AND (stop = 0 OR stop > ?2) AND alias <> '' AND alias <> id"

void selection_deinit(struct selection *selection)
{
    free(selection->members);
    sums_deinit(&selection->totals);
    map_deinit(&selection->runs);
    *selection = (struct selection){0};
}

static bool member_add(struct selection *selection, uint64_t run, struct member member)
{
    if (!map_add(&selection->runs, run) || !ARRAY_PUSH(selection->members, selection->count))
        return false;
    selection->members[selection->count - 1] = member;
    return true;
}

int selection_of_run(struct answer *answer, struct run *run, struct selection *out,
                     struct error *err)
{
    *out = (struct selection){.job = run->job, .totals = run->sums, .runs = MAP_OF(bool, 1)};
    run->sums = (struct sums){0};
    struct member member = {run->key, .life = {run->job.start, run_stop(answer->store, &run->job)}};
    return member_add(out, run->job.run, member) ? 0 : error_no_memory(err);
}

static void container_add(struct answer *answer, sqlite3_stmt *row, struct selection *selection)
{
    struct job life = {.start = sqlite3_column_double(row, 2),
                       .end = sqlite3_column_double(row, 3)};
    struct job *job = &selection->job;
    bool is_first = selection->count == 0;
    if (is_first)
        job->start = life.start;
    job->end = is_first ? life.end : job->end > 0 && life.end > 0 ? fmax(job->end, life.end) : 0;
    struct member member = {sqlite3_column_int64(row, 0),
                            sqlite3_column_double(row, 4),
                            {life.start, run_stop(answer->store, &life)}};
    bool is_added = member_add(selection, (uint64_t)sqlite3_column_int64(row, 1), member);
    db_check(answer->db, is_added ? 0 : -ENOMEM);
}

int selection_of_application(struct answer *answer, struct run *container, struct period period,
                             struct selection *out, struct error *err)
{
    const struct job *job = &container->job;
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *rows = db_query(answer->db,
                                  "SELECT key, run, start, stop, cpu_seconds" CONTAINERS
                                  " AND (" APPLICATION_COLUMNS ") = (?4, ?5) ORDER BY start, key",
                                  "iddti", request_visible_uid(answer->request), period.from,
                                  period.to, job->alias, job_claimant(job));
    *out = (struct selection){.job = *job, .runs = MAP_OF(bool, SELECTION_MAX_CONTAINERS)};
    while (db_next(answer->db, rows)) {
        if (out->count == SELECTION_MAX_CONTAINERS)
            return error_set(err, -EINVAL, "%s has over %d containers; ask for a shorter time",
                             job->alias, SELECTION_MAX_CONTAINERS);
        container_add(answer, rows, out);
    }
    int status = out->count > 0 ? 0 : selection_of_run(answer, container, out, err);
    out->is_application = true;
    TEXT_COPY(out->job.id, job->alias);
    out->job.alias[0] = '\0';
    return status;
}

bool selection_has(const struct selection *selection, uint64_t run)
{
    return map_find(&selection->runs, run) != NULL;
}

enum stacks_choice selection_choose(uint64_t *run, const void *selection)
{
    if (!selection_has(selection, *run))
        return STACKS_SKIP;
    *run = ((const struct selection *)selection)->job.run;
    return STACKS_TAKE;
}

struct presence {
    double any_seconds;  /* in which at least one member was there */
    double each_seconds; /* of all members, added up */
};

static struct presence presence_within(const struct selection *selection, struct period period)
{
    struct presence presence = {0};
    double counted_until = period.from;
    for (size_t i = 0; i < selection->count; i++) {
        struct period life = selection->members[i].life;
        double to = fmin(life.to, period.to);
        presence.each_seconds += fmax(to - fmax(life.from, period.from), 0);
        presence.any_seconds += fmax(to - fmax(life.from, counted_until), 0);
        counted_until = fmax(counted_until, to);
    }
    return presence;
}

/* The share of the time in which members overlapped counts once. */
static double overlap_factor(struct presence presence)
{
    return presence.each_seconds > 0 ? presence.any_seconds / presence.each_seconds : 1;
}

double selection_combine(struct answer *answer, const struct selection *selection,
                         const struct extent *extent, struct sums *sums)
{
    struct presence presence = presence_within(selection, extent_period(extent));
    if (selection->count > 1)
        present_put_side_by_side(answer, sums, sums->seconds * overlap_factor(presence));
    return presence.any_seconds;
}

static json_t *with_count(struct answer *answer, const struct selection *selection, json_t *job)
{
    if (selection->is_application)
        answer_set(answer, job, "container_count", json_integer((json_int_t)selection->count));
    return job;
}

json_t *selection_present(struct answer *answer, const struct selection *selection)
{
    if (!selection->is_application)
        return present_run(answer, &(struct run){.job = selection->job, .sums = selection->totals});
    CLEANUP(sums_deinit) struct sums sums = {0};
    double gap_seconds = 0;
    for (size_t i = 0; i < selection->count; i++) {
        CLEANUP(run_deinit) struct run run = {0};
        if (!runs_load(answer->store, selection->members[i].key, &run))
            continue;
        gap_seconds += present_run_gap(answer, &run);
        db_check(answer->db, sums_add(&sums, &run.sums));
    }
    double factor =
        overlap_factor(presence_within(selection, (struct period){-INFINITY, INFINITY}));
    if (selection->count > 1)
        present_put_side_by_side(answer, &sums, sums.seconds * factor);
    return with_count(answer, selection,
                      present_job(answer, &selection->job, &sums, gap_seconds * factor));
}

json_t *selection_present_part(struct answer *answer, const struct selection *selection,
                               const struct extent *extent, const struct sums *sums)
{
    CLEANUP(sums_deinit) struct sums own = {0};
    db_check(answer->db, sums_add(&own, sums));
    double lasted_seconds = selection_combine(answer, selection, extent, &own);
    return with_count(
        answer, selection,
        present_job(answer, &selection->job, &own, gap_of(lasted_seconds, own.seconds)));
}

void selection_map_applications(struct answer *answer, struct period period, struct map *out)
{
    CLEANUP(sqlite3_reset)
    sqlite3_stmt *rows =
        db_query(answer->db,
                 "SELECT run, min(run) OVER (PARTITION BY " APPLICATION_COLUMNS ")" CONTAINERS
                 " AND alias GLOB 'application_*'",
                 "idd", request_visible_uid(answer->request), period.from, period.to);
    *out = MAP_OF(uint64_t, MAX_MAPPED_CONTAINERS);
    while (out->count < MAX_MAPPED_CONTAINERS && db_next(answer->db, rows)) {
        uint64_t *application = map_add(out, (uint64_t)sqlite3_column_int64(rows, 0));
        if (db_check(answer->db, application ? 0 : -ENOMEM) && application)
            *application = (uint64_t)sqlite3_column_int64(rows, 1);
    }
}
