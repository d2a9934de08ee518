/* The answer to `span`. */
#include <math.h>

#include "history/answers/cover.h"
#include "history/answers/hot.h"
#include "history/answers/lookup.h"
#include "history/answers/present.h"

enum {
    HELD_JOBS = 256,    /* while spans are added up, twice these are held at most */
    PROFILED_JOBS = 16, /* that stay apart in a profile that is too large */
    MAX_OWN_RUNS = 8192,
    MAX_JOBS_BYTES = MESSAGE_MAX_LINE_BYTES / 2,
    JOB_BYTES = 1200,
    METRIC_BYTES = 140,
};

struct total {
    struct answer *answer;
    const struct selection *job; /* the one that was asked for, or NULL */
    struct map applications; /* where jobs are listed: for a container's run, its application's */
    struct intern own_runs;  /* of a viewer who is not trusted */
    struct extent extent;
    struct span span;
};

static void total_deinit_at_exit(struct total *total)
{
    intern_deinit(&total->own_runs);
    map_deinit(&total->applications);
    span_deinit(&total->span);
}

static void own_runs_load(struct total *total, struct period period)
{
    struct answer *answer = total->answer;
    intern_init(&total->own_runs, MAX_OWN_RUNS, UINT32_MAX);
    static const char *const queries[] = {
        "SELECT run FROM runs WHERE stop = 0 AND start < ?2 + 1 AND uid = ?3",
        "SELECT run FROM runs WHERE stop > max(?1 - 1, 0) AND start < ?2 + 1 AND uid = ?3"
        " ORDER BY stop DESC",
    };
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        CLEANUP(sqlite3_reset)
        sqlite3_stmt *rows = db_query(answer->db, queries[i], "ddi", period.from, period.to,
                                      request_visible_uid(answer->request));
        while (total->own_runs.count < MAX_OWN_RUNS && db_next(answer->db, rows)) {
            uint64_t run = (uint64_t)sqlite3_column_int64(rows, 0);
            db_check(answer->db, intern_add(&total->own_runs, &run, sizeof run));
        }
    }
}

static enum stacks_choice choose_visible(uint64_t *run, const void *context)
{
    const struct total *total = context;
    const struct request *request = total->answer->request;
    if (total->job)
        return selection_choose(run, total->job) == STACKS_SKIP ? STACKS_SKIP : hot_choice(request);
    const uint64_t *application = map_find(&total->applications, *run);
    if (application)
        *run = *application;
    bool is_visible = request->viewer.is_trusted || application ||
                      intern_find(&total->own_runs, run, sizeof *run) >= 0;
    if (!is_visible && (run_is_job(*run) || !request->is_by_job))
        *run = RUN_OTHERS;
    /* Where runs are not told apart, a function that several of them ran is one stack. */
    else if (!request->is_by_job && !request->wants_profile)
        *run = RUN_OWN_OTHERS;
    return is_visible ? hot_choice(request) : STACKS_TAKE_NAMELESS;
}

/* Others' threads are left out, not hidden: they are no part of any whole. */
static enum stacks_choice choose_wall(uint64_t *run, const void *context)
{
    if (*run == RUN_SYSTEM)
        return STACKS_TAKE; /* it has a time, and no stacks */
    enum stacks_choice choice = choose_visible(run, context);
    return choice == STACKS_TAKE_NAMELESS ? STACKS_SKIP : choice;
}

/* So that a long time with thousands of jobs has room for more than a few stacks of each. */
static void stacks_make_room(struct total *total)
{
    struct stacks *stacks = &total->span.stacks;
    const struct request *request = total->answer->request;
    if (request->wants_profile)
        stacks_fold_small_jobs(stacks, PROFILED_JOBS,
                               request->viewer.is_trusted ? RUN_OTHERS : RUN_OWN_OTHERS);
    stacks_trim(stacks, HOT_MAX_STACKS);
}

static void jobs_trim(struct total *total, size_t limit)
{
    db_check(total->answer->db, shares_trim(&total->span.shares, limit));
    shares_fold_stacks(&total->span.shares, &total->span.stacks);
}

static void total_add(struct total *total, const struct span_head *head)
{
    struct store *store = total->answer->store;
    struct span *span = &total->span;
    if (!total->job)
        spans_add_sums(store, head, &span->sums);
    if (total->job || total->answer->request->is_by_job)
        spans_add_shares(store, head, choose_visible, total, &span->shares);
    if (total->answer->request->is_wall)
        spans_add_wall(store, head, choose_wall, total, &span->wall.times, &span->stacks);
    else
        spans_add_stacks(store, head, choose_visible, total, &span->stacks);
    if (span->shares.count > 2 * HELD_JOBS)
        jobs_trim(total, HELD_JOBS);
    if (span->stacks.count > 2 * HOT_MAX_STACKS)
        stacks_make_room(total);
}

static void total_fill(struct total *total)
{
    struct answer *answer = total->answer;
    struct period period = period_asked(answer, total->job ? &total->job->job : NULL);
    CLEANUP(span_heads_deinit) struct span_heads heads = {0};
    db_check(answer->db, cover_find(answer->store, period, TIER_DAYS, COVER_MAX_SPANS, &heads));
    for (size_t i = 0; i < heads.count; i++)
        extent_add(&total->extent, &heads.all[i]);
    if (!total->job && !answer->request->viewer.is_trusted && heads.count > 0)
        own_runs_load(total, extent_period(&total->extent));
    if (!total->job && (answer->request->is_by_job || answer->request->wants_profile))
        selection_map_applications(answer, extent_period(&total->extent), &total->applications);
    for (size_t i = 0; i < heads.count && answer->db->status == 0; i++)
        total_add(total, &heads.all[i]);
    if (total->span.stacks.count > HOT_MAX_STACKS)
        stacks_make_room(total);
}

/* NULL if its row is gone. */
static json_t *share_present(struct total *total, const struct share *share)
{
    struct answer *answer = total->answer;
    CLEANUP(run_deinit) struct run run = {0};
    CLEANUP(selection_deinit) struct selection job = {0};
    if (!runs_load(answer->store, runs_key_of(answer->store, share->run), &run))
        return NULL;
    int status =
        map_find(&total->applications, share->run)
            ? selection_of_application(answer, &run, extent_period(&total->extent), &job, NULL)
            : selection_of_run(answer, &run, &job, NULL);
    return status < 0 ? NULL : selection_present_part(answer, &job, &total->extent, &share->sums);
}

/* Shares whose rows are gone go to RUN_OTHERS. */
static json_t *jobs_present(struct total *total, struct sums *others)
{
    struct answer *answer = total->answer;
    json_t *list = json_array();
    for (size_t i = 0; i < total->span.shares.count; i++) {
        const struct share *share = &total->span.shares.all[i];
        if (!run_is_job(share->run))
            continue;
        json_t *job = share_present(total, share);
        if (job)
            answer_append(answer, list, job);
        else
            db_check(answer->db, sums_add(others, &share->sums));
    }
    return list;
}

/* Over the time of `watched`. No jobs at all have used nothing. */
static void others_put_side_by_side(struct answer *answer, struct sums *others,
                                    const struct sums *watched)
{
    bool is_empty = others->count == 0;
    if (is_empty)
        db_check(answer->db, sums_add(others, watched));
    present_put_side_by_side(answer, others, watched->seconds);
    for (size_t i = 0; is_empty && i < answer->known.catalogue->count; i++) {
        struct cell *cell = (struct cell *)sums_find(others, answer->known.ids[i]);
        if (!cell)
            continue;
        cell->sum = 0;
        if (!present_is_mean_over_time(&answer->known.catalogue->metrics[i], cell))
            cell->weight = 0;
    }
}

/* Time in which jobs were not counted is a gap in it. */
static void part_present(struct total *total, const char *key, const struct sums *sums)
{
    double lasted_seconds = total->span.sums.seconds + total->extent.gap_seconds;
    struct subject subject = {.sums = sums, .gap_seconds = gap_of(lasted_seconds, sums->seconds)};
    CLEANUP(json_decref) json_t *window = present_window(total->answer, subject);
    answer_set(total->answer, total->answer->message->body, key,
               json_pack("{sO}", "metrics", json_object_get(window, "metrics")));
}

static const struct sums *sums_of_run(const struct total *total, uint64_t run)
{
    static const struct sums none;
    const struct share *share = shares_find(&total->span.shares, run);
    return share ? &share->sums : &none;
}

static void breakdown_present(struct total *total)
{
    struct answer *answer = total->answer;
    size_t job_bytes = JOB_BYTES + METRIC_BYTES * sums_of_run(total, RUN_SYSTEM)->count;
    jobs_trim(total, MIN(answer->request->limit, MAX_JOBS_BYTES / job_bytes));
    CLEANUP(sums_deinit) struct sums others = {0};
    answer_set(answer, answer->message->body, "jobs", jobs_present(total, &others));
    others_put_side_by_side(answer, &others, sums_of_run(total, RUN_SYSTEM));
    part_present(total, "other_jobs", &others);
    part_present(total, "system", sums_of_run(total, RUN_SYSTEM));
    part_present(total, "unattributed", sums_of_run(total, RUN_UNATTRIBUTED));
}

/* A window without "wall_seconds" has no wall-clock profile. */
static void wall_time_present(struct total *total, json_t *window)
{
    const struct share *time =
        shares_find(&total->span.wall.times, total->job ? total->job->job.run : RUN_SYSTEM);
    if (!time || total->span.stacks.count == 0)
        return;
    struct sums sampled = {.seconds = time->sums.seconds};
    if (total->job)
        selection_combine(total->answer, total->job, &total->extent, &sampled);
    answer_set(total->answer, window, "wall_seconds",
               json_from_number(round(sampled.seconds * 1000) / 1000));
}

static json_t *node_present(struct total *total)
{
    const struct extent *extent = &total->extent;
    if (extent->windows == 0)
        return NULL;
    if (total->answer->request->is_by_job)
        breakdown_present(total);
    json_t *window =
        present_window(total->answer, (struct subject){(int64_t)extent->start, &total->span.sums,
                                                       extent->gap_seconds, extent->windows == 1});
    answer_set(total->answer, window, "end", json_from_number(round(extent->stop)));
    wall_time_present(total, window);
    hot_present(total->answer, &total->span.stacks, window);
    return window;
}

/* It has the job's fields, with the `start` of the span. */
static json_t *job_present(struct total *total)
{
    struct answer *answer = total->answer;
    const struct job *job = &total->job->job;
    const struct share *share = shares_find(&total->span.shares, job->run);
    /* A job that only waits may be too small to be listed with its counts. */
    if (!share && !shares_find(&total->span.wall.times, job->run))
        return NULL;
    struct period there = extent_of_job(&total->extent, answer->store, job);
    json_t *window =
        selection_present_part(answer, total->job, &total->extent, sums_of_run(total, job->run));
    answer_set(answer, window, "start", json_from_number(floor(there.from)));
    answer_set(answer, window, "end", json_from_number(round(there.to)));
    wall_time_present(total, window);
    hot_present_job(answer, total->job, &total->span.stacks, window);
    return window;
}

/* From the runs' own rows, which outlast the spans. */
static json_t *whole_job_present(struct total *total)
{
    total->extent = (struct extent){.start = -INFINITY, .stop = INFINITY};
    json_t *window = selection_present(total->answer, total->job);
    hot_load_runs(total->answer, total->job, &total->span);
    wall_time_present(total, window);
    hot_present_job(total->answer, total->job, &total->span.stacks, window);
    return window;
}

static int wall_refuse(const struct request *request, struct error *err)
{
    const char *whose = request->viewer.is_trusted ? "" : "of a job of yours ";
    return error_set(err, -ENODATA,
                     "history has no wall-clock profile %sfor that time; the agent keeps one for "
                     "the jobs in the config's wall section, and `perfgauge record --event wall` "
                     "makes one now",
                     request_names_job(request) ? "of this job " : whose);
}

/* `job` may be NULL. So is the result, if nothing is stored. */
static json_t *span_present(struct answer *answer, const struct selection *job)
{
    const struct request *request = answer->request;
    CLEANUP(total_deinit) struct total total = {.answer = answer, .job = job};
    if (job && request->from <= job->job.start && request->to >= run_stop(answer->store, &job->job))
        return whole_job_present(&total);
    total_fill(&total);
    return job ? job_present(&total) : node_present(&total);
}

int answer_span(struct answer *answer, struct error *err)
{
    CLEANUP(selection_deinit) struct selection job = {0};
    bool is_of_job = request_names_job(answer->request);
    int status = is_of_job ? lookup_selection(answer, &job, err) : 0;
    if (status < 0)
        return status;
    CLEANUP(json_decref) json_t *window = span_present(answer, is_of_job ? &job : NULL);
    if (!window)
        return error_set(err, -ENODATA, "history has nothing %sfor that time",
                         is_of_job ? "of this job " : "");
    if (answer->request->is_wall && !json_object_get(window, "wall_seconds"))
        return wall_refuse(answer->request, err);
    answer_set(answer, answer->message->body, "window", json_incref(window));
    answer_set(answer, answer->message->body, "catalogue", present_catalogue(answer, window));
    return 0;
}
