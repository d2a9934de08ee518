#include "prometheus/named.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "model/cores.h"
#include "model/label.h"
#include "model/ranking.h"
#include "prometheus/names.h"
#include "prometheus/syntax.h"

enum {
    MAX_ROWS = PROMETHEUS_MAX_TOP + 3,
    NAME_SIZE = 200,
};

/* The series of a family. Things that get the same labels share one, or the scrape would fail. */
struct rows {
    struct buffer labels[MAX_ROWS];
    size_t count;
    struct buffer next; /* the labels that rows_place() looks for */
    struct buffer *out;
};

static void rows_deinit_at_exit(struct rows *rows)
{
    for (size_t i = 0; i < rows->count; i++)
        buffer_deinit(&rows->labels[i]);
    buffer_deinit(&rows->next);
}

/* The row for the labels in `next`, which is emptied; or -1 if there would be over `most` rows. */
static int rows_place(struct rows *rows, size_t most)
{
    rows->out->failed |= rows->next.failed;
    size_t row = 0;
    while (row < rows->count &&
           strcmp(buffer_text(&rows->labels[row]), buffer_text(&rows->next)) != 0)
        row++;
    if (row == rows->count && row < most) {
        rows->labels[rows->count++] = rows->next;
        rows->next = (struct buffer){0};
    }
    buffer_truncate(&rows->next, 0);
    return row < rows->count ? (int)row : -1;
}

static void job_labels(const struct job *job, struct buffer *labels)
{
    labels_add(labels, "job_id", job->id);
    labels_add(labels, "scheduler", job->scheduler);
    labels_add(labels, "user", job->user);
    labels_add(labels, "found_by", job_found_by(job));
}

enum {
    ROW_OTHER_JOBS = 0
};

static int usage_place(struct rows *rows, const struct window *window, const struct usage *usage,
                       size_t top)
{
    if (!run_is_job(usage->job.run)) {
        labels_add(&rows->next, "job_id", job_stand_in(usage->job.run).id);
        return rows_place(rows, MAX_ROWS);
    }
    if (usage_cores(usage, window).number < USAGE_IDLE_CORES)
        return ROW_OTHER_JOBS;
    job_labels(&usage->job, &rows->next);
    int row = rows_place(rows, top + 1);
    return row < 0 ? ROW_OTHER_JOBS : row;
}

/* Counts are over the node's window, so that the rows add up to the node. Gauges cannot be added.
 */
static void job_metric_write(const struct window *window, size_t index, const struct rows *rows,
                             const int *row_of)
{
    const struct metric *metric = &window->usages[0].window->catalogue->metrics[index];
    double sums[MAX_ROWS] = {0};
    size_t runs[MAX_ROWS] = {0};
    bool has_any = false;
    for (size_t i = 0; i < window->usage_count; i++) {
        struct value value = window->usages[i].window->readings[index].value;
        sums[row_of[i]] += value_is_present(value) ? value.number : NAN;
        runs[row_of[i]]++;
        has_any |= value_is_present(value);
    }
    struct prometheus_name name = prometheus_name_in(SCOPE_JOB, metric);
    struct family family = family_of_gauge(&name, metric, rows->out);
    for (size_t row = 0; row < rows->count && has_any; row++) {
        if (metric->kind == METRIC_COUNT)
            family_add(&family, buffer_text(&rows->labels[row]), sums[row] / window->seconds);
        else if (runs[row] == 1 && row != ROW_OTHER_JOBS)
            family_add(&family, buffer_text(&rows->labels[row]), sums[row] / name.divisor);
    }
}

void named_jobs_write(const struct window *window, size_t top, struct buffer *out)
{
    if (window->usage_count == 0)
        return;
    CLEANUP(free) int *row_of = calloc(window->usage_count, sizeof *row_of);
    if (!row_of) {
        out->failed = true;
        return;
    }
    CLEANUP(rows_deinit) struct rows rows = {.out = out};
    labels_add(&rows.next, "job_id", NAME_OTHER);
    rows_place(&rows, MAX_ROWS);
    for (size_t i = 0; i < window->usage_count; i++)
        row_of[i] = usage_place(&rows, window, &window->usages[i], top);
    for (size_t i = 0; i < window->usages[0].window->catalogue->count; i++)
        job_metric_write(window, i, &rows, row_of);
}

/* A name that is too long or not printable is shortened, with a hash that keeps it apart. */
static void function_label(const char *function, struct buffer *labels)
{
    char name[NAME_SIZE];
    TEXT_COPY(name, function);
    text_make_printable(name);
    if (strcmp(name, function) != 0)
        label_function(function, name, sizeof name);
    labels_add(labels, "function", name);
}

void named_frames_write(const struct window *window, size_t top, struct buffer *out)
{
    if (!window->profile || profile_total(window->profile).samples == 0 ||
        !value_is_present(window_get(window, "profile_samples")))
        return;
    CLEANUP(ranking_deinit) struct ranking hot;
    out->failed |= ranking_init(&hot, window_published(window), RANK_BY_FUNCTION, top) < 0;
    CLEANUP(rows_deinit) struct rows rows = {.out = out};
    double percents[MAX_ROWS] = {0};
    double rest = 100;
    for (size_t i = 0; i < hot.count; i++) {
        function_label(hot.rows[i].frame.function, &rows.next);
        labels_add(&rows.next, "binary", hot.rows[i].frame.binary);
        percents[rows_place(&rows, MAX_ROWS)] += hot.rows[i].percent;
        rest -= hot.rows[i].percent;
    }
    labels_add(&rows.next, "function", NAME_OTHER);
    percents[rows_place(&rows, MAX_ROWS)] += rest < 1e-9 ? 0 : rest;
    struct family family = {out, FAMILY_HOT,
                            .help = "Share of the last window's samples, idle time left out"};
    for (size_t row = 0; row < rows.count; row++)
        family_add(&family, buffer_text(&rows.labels[row]), percents[row] / 100);
}

static void finding_labels(const struct finding *finding, struct name_caps caps,
                           struct buffer *labels)
{
    char id[24];
    snprintf(id, sizeof id, "%" PRIu64, finding->id);
    labels_add(labels, "finding", id);
    labels_add(labels, "severity", finding_severity_name(finding->severity));
    labels_add(labels, "metric", finding->metric);
    labels_add(labels, "rule", finding->rule);
    if (caps.jobs > 0)
        labels_add(labels, "workload", finding->workload);
    if (caps.jobs > 0 && run_is_job(finding->job.run))
        job_labels(&finding->job, labels);
    if (caps.frames > 0) {
        function_label(finding->function, labels);
        labels_add(labels, "binary", finding->binary);
    }
}

void named_findings_write(const struct window *window, struct name_caps caps, struct buffer *out)
{
    struct family family = {out, "perfgauge_regression_start_timestamp_seconds",
                            .help = "For each open regression, when the level changed"};
    CLEANUP(buffer_deinit) struct buffer labels = {0};
    for (size_t i = 0; i < window->finding_count; i++) {
        if (window->findings[i].state != FINDING_OPEN)
            continue;
        buffer_truncate(&labels, 0);
        finding_labels(&window->findings[i], caps, &labels);
        out->failed |= labels.failed;
        family_add(&family, buffer_text(&labels), (double)window->findings[i].since);
    }
}
