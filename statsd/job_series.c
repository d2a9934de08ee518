#include "statsd/job_series.h"

#include <ctype.h>
#include <stdio.h>

#include "base/hash.h"
#include "model/cores.h"

enum {
    MAX_GAUGES = 4096, /* the largest top, replaced in every 1 s window of the longest rest */
    NAME_SIZE = METRIC_MAX_NAME + 8,
};

/* Sized so that a series has room for all four tags. */
struct job_tags {
    char job[48];
    char scheduler[24];
    char user[33];
    const char *found_by;
};

static const struct job_tags other_tags = {"other", "none", "none", "none"};

/* A named job in this window. Runs with the same tags, as of a restarted service, share one. */
struct entry {
    struct transient *gauge;
    double cores;
};

struct round {
    const struct syntax *syntax;
    struct remainders *remainders;
    const struct window *window;
    struct queue *out;
    struct entry entries[JOB_SERIES_MAX_TOP];
    int entry_count;
    struct window *rest; /* the sums of the jobs without a name */
};

void job_series_init(struct job_series *jobs, struct job_limits limits, unsigned rest_windows)
{
    limits.top = MIN(limits.top, JOB_SERIES_MAX_TOP);
    *jobs = (struct job_series){limits,
                                .gauges = {.max_count = MAX_GAUGES, .rest_windows = rest_windows}};
    intern_init(&jobs->names, (uint32_t)MAX(limits.max_names, 0), UINT32_MAX);
}

void job_series_deinit(struct job_series *jobs)
{
    transients_deinit(&jobs->gauges);
    intern_deinit(&jobs->names);
}

static struct job_tags tags_of(const struct job *job)
{
    struct job_tags tags = {.found_by = job_found_by(job)};
    syntax_make_tag(job->id, tags.job, sizeof tags.job);
    syntax_make_tag(job->scheduler, tags.scheduler, sizeof tags.scheduler);
    syntax_make_tag(job->user, tags.user, sizeof tags.user);
    return tags;
}

static struct statsd_series series_of(const struct syntax *syntax, const char *metric,
                                      const struct job_tags *words)
{
    const struct tag tags[] = {{"job", words->job},
                               {"scheduler", words->scheduler},
                               {"user", words->user},
                               {"found_by", words->found_by}};
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "job.%s", metric);
    return series_make(syntax, name, tags, ARRAY_SIZE(tags));
}

/* The same for all series that the server would take for one. */
static uint64_t key_of(const struct syntax *syntax, const struct statsd_series *series)
{
    char text[sizeof *series];
    snprintf(text, sizeof text, "%s%s", series->head, series->tail);
    for (char *next = text; *next && syntax->dialect->folds_case; next++)
        *next = (char)tolower(*next);
    return hash_text(text);
}

static struct transient *gauge_get(struct job_series *jobs, uint64_t key,
                                   const struct statsd_series *series)
{
    struct transient *gauge = transients_find(&jobs->gauges, key);
    return gauge ? gauge : transients_add(&jobs->gauges, key, series);
}

/* NULL if the job can have no name of its own in this window. */
static struct entry *entry_get(struct job_series *jobs, struct round *round,
                               const struct job_tags *tags)
{
    struct statsd_series series = series_of(round->syntax, "cores", tags);
    uint64_t key = key_of(round->syntax, &series);
    for (int i = 0; i < round->entry_count; i++)
        if (round->entries[i].gauge->key == key)
            return &round->entries[i];
    if (round->entry_count >= jobs->limits.top)
        return NULL;
    bool may_name = jobs->limits.max_names == JOB_NAMES_UNLIMITED ||
                    intern_add(&jobs->names, &key, sizeof key) >= 0;
    struct transient *gauge = may_name ? gauge_get(jobs, key, &series) : NULL;
    if (!gauge) {
        jobs->without_name += jobs->limits.max_names != 0;
        return NULL;
    }
    transient_keep(gauge);
    round->entries[round->entry_count] = (struct entry){gauge, 0};
    return &round->entries[round->entry_count++];
}

/* Gauges are left to the slots: the 0 that would have to end a job's ratio is a false number. */
static void format_counts(const struct round *round, const struct window *used,
                          const struct job_tags *tags)
{
    for (size_t i = 0; i < used->catalogue->count; i++) {
        const struct metric *metric = &used->catalogue->metrics[i];
        char slot_name[NAME_SIZE];
        snprintf(slot_name, sizeof slot_name, "job1_%s", metric->name);
        if (metric->kind != METRIC_COUNT || !value_is_present(used->readings[i].value) ||
            catalogue_find(round->window->catalogue, slot_name) < 0)
            continue;
        struct statsd_series series = series_of(round->syntax, metric->name, tags);
        double count = remainders_round(round->remainders, round->syntax->dialect, &series,
                                        used->readings[i].value.number);
        series_count(&series, count, round->out);
    }
}

static void rest_add(struct window *rest, const struct window *used)
{
    for (size_t i = 0; i < rest->catalogue->count; i++) {
        struct value *sum = &rest->readings[i].value;
        struct value more = used->readings[i].value;
        *sum = value_derive(sum->number + more.number, *sum, more);
    }
}

static void format_job(struct job_series *jobs, struct round *round, const struct usage *usage)
{
    double cores = usage_cores(usage, round->window).number;
    struct job_tags tags = tags_of(&usage->job);
    struct entry *entry = cores >= USAGE_IDLE_CORES ? entry_get(jobs, round, &tags) : NULL;
    if (!entry) {
        rest_add(round->rest, usage->window);
        return;
    }
    entry->cores += cores;
    format_counts(round, usage->window, &tags);
}

static void format_rest(struct job_series *jobs, const struct round *round)
{
    format_counts(round, round->rest, &other_tags);
    struct value cores = usage_cores(&(struct usage){.window = round->rest}, round->window);
    struct statsd_series series = series_of(round->syntax, "cores", &other_tags);
    struct transient *gauge = gauge_get(jobs, key_of(round->syntax, &series), &series);
    if (gauge && value_is_present(cores))
        transient_set(gauge, cores.number, round->out);
}

/* Zeros, but missing for what no run has a value for, such as a socket's count. */
static struct window *rest_create(const struct window *window)
{
    struct window *rest = window_create(window->usages[0].window->catalogue);
    for (size_t i = 0; rest && i < window->usage_count; i++) {
        const struct window *used = window->usages[i].window;
        for (size_t j = 0; j < rest->catalogue->count; j++)
            if (value_is_present(used->readings[j].value))
                rest->readings[j].value = value_exact(0);
    }
    return rest;
}

void job_series_format(struct job_series *jobs, const struct syntax *syntax,
                       struct remainders *remainders, const struct window *window,
                       struct queue *out)
{
    if (!syntax->dialect->first_tag || jobs->limits.top == 0 || window->usage_count == 0)
        return;
    CLEANUP(window_release) struct window *rest = rest_create(window);
    if (!rest) {
        out->lost++;
        return;
    }
    struct round round = {syntax, remainders, window, out, .rest = rest};
    for (size_t i = 0; i < window->usage_count; i++)
        if (run_is_job(window->usages[i].job.run))
            format_job(jobs, &round, &window->usages[i]);
    for (int i = 0; i < round.entry_count; i++)
        transient_set(round.entries[i].gauge, round.entries[i].cores, out);
    format_rest(jobs, &round);
}
