#include "history/answers/present.h"

#include <math.h>

#include "base/text.h"

enum {
    ROUNDING_SECONDS = 2,
};

double gap_of(double lasted_seconds, double watched_seconds)
{
    double gap = lasted_seconds - watched_seconds;
    return gap >= ROUNDING_SECONDS ? gap : 0;
}

bool present_is_denied(const struct answer *answer, const struct metric *metric)
{
    return !answer->request->viewer.is_trusted &&
           (metric_is_momentary(metric) || strcmp(metric->group, GROUP_HOT) == 0);
}

static void reading_fill(struct answer *answer, struct subject subject, const struct cell *cell,
                         const struct metric *metric, struct window *window)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct value value = value_missing(VALUE_DENIED);
    if (!present_is_denied(answer, metric))
        value = cell_value(cell, metric->kind, subject.sums->seconds + subject.gap_seconds);
    if (value_is_present(value) && cell->text != NAME_NONE)
        names_get(&answer->store->names, cell->text, &text);
    window_set_text(window, metric->name, text.data, value);
}

static struct window *window_of(struct answer *answer, struct subject subject)
{
    const struct known_metrics *known = &answer->known;
    const struct cell *cells[CATALOGUE_MAX_METRICS];
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    for (size_t i = 0; catalogue && i < known->catalogue->count; i++) {
        const struct cell *cell = sums_find(subject.sums, known->ids[i]);
        if (!cell || (cell->is_momentary && !subject.is_single_window))
            continue;
        int index = catalogue_add(catalogue, &known->catalogue->metrics[i], NULL);
        if (index < 0)
            return NULL;
        cells[index] = cell;
    }
    struct window *window = catalogue ? window_create(catalogue) : NULL;
    if (!window)
        return NULL;
    window->start = subject.start;
    window->seconds = subject.sums->seconds;
    for (size_t i = 0; i < catalogue->count; i++)
        // NOLINTNEXTLINE(clang-analyzer-core.CallAndMessage): there is a cell for each metric
        reading_fill(answer, subject, cells[i], &catalogue->metrics[i], window);
    return window;
}

json_t *present_window(struct answer *answer, struct subject subject)
{
    CLEANUP(window_release) struct window *window = window_of(answer, subject);
    json_t *json = window ? window_to_json(window, RANK_BY_FUNCTION, 0) : NULL;
    json_object_del(json, "hot");
    answer_set(answer, json, "gap_seconds", json_from_number(round(subject.gap_seconds * 10) / 10));
    return json;
}

json_t *present_job(struct answer *answer, const struct job *job, const struct sums *sums,
                    double gap_seconds)
{
    CLEANUP(json_decref)
    json_t *window =
        present_window(answer, (struct subject){.sums = sums, .gap_seconds = gap_seconds});
    CLEANUP(json_decref) json_t *json = job_to_json(job);
    return json_object_update_missing(json, window) < 0 ? NULL : TAKE(json);
}

double present_run_gap(const struct answer *answer, const struct run *run)
{
    const struct job *job = &run->job;
    double lasted_seconds = job->start > 0 ? run_stop(answer->store, job) - job->start : 0;
    /*
     * A run's own times are exact, so even a quick restart shows. Only a window's start is rounded,
     * and the wall clock may be slewed.
     */
    double slack_seconds = (job->end > 0 ? 0.05 : 0.55) + lasted_seconds / 2000;
    double gap = lasted_seconds - run->sums.seconds;
    return gap >= MIN(slack_seconds, ROUNDING_SECONDS) ? gap : 0;
}

json_t *present_run(struct answer *answer, const struct run *run)
{
    return present_job(answer, &run->job, &run->sums, present_run_gap(answer, run));
}

bool present_is_mean_over_time(const struct metric *metric, const struct cell *cell)
{
    return metric->kind == METRIC_GAUGE &&
           (text_ends_with(metric->units, "/sec") ||
            fabs(cell->weight - cell->present_seconds) <= 0.01 * cell->present_seconds);
}

void present_put_side_by_side(const struct answer *answer, struct sums *sums, double seconds)
{
    double factor = sums->seconds > 0 ? seconds / sums->seconds : 1;
    sums->seconds = seconds;
    for (size_t i = 0; i < answer->known.catalogue->count; i++) {
        const struct metric *metric = &answer->known.catalogue->metrics[i];
        struct cell *cell = (struct cell *)sums_find(sums, answer->known.ids[i]);
        if (!cell)
            continue;
        if (present_is_mean_over_time(metric, cell) || metric->kind == METRIC_COUNT)
            cell->weight *= factor;
        cell->present_seconds *= factor;
        cell->covered_seconds *= factor;
        cell->undefined_seconds *= factor;
        cell->min = -(cell->max = INFINITY); /* those of one job say nothing of them together */
    }
}

json_t *present_catalogue(struct answer *answer, const json_t *window)
{
    json_t *entries = catalogue_to_json(answer->known.catalogue);
    const json_t *metrics = json_object_get(window, "metrics");
    for (size_t i = json_array_size(entries); i-- > 0;)
        if (!json_object_get(metrics, json_get_text(json_array_get(entries, i), "name")))
            json_array_remove(entries, i);
    return entries;
}
