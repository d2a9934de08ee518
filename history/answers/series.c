/* The answer to `series`. */
#include <math.h>

#include "base/macros.h"
#include "base/text.h"
#include "history/answers/cover.h"
#include "history/answers/lookup.h"
#include "history/answers/present.h"

#define GANGLIA_PREFIX "perf_"

struct point {
    struct extent extent;
    struct sums sums; /* of the one metric */
};

struct series {
    struct answer *answer;
    const struct metric *metric;
    uint32_t metric_id;
    const struct selection *job; /* or NULL */
    struct span_heads heads;
    double first; /* the first point holds this time */
    int64_t step;
};

static int metric_find(const struct catalogue *catalogue, const char *name, struct error *err)
{
    int index = catalogue_find(catalogue, name);
    if (index < 0 && text_starts_with(name, GANGLIA_PREFIX))
        index = catalogue_find(catalogue, name += strlen(GANGLIA_PREFIX));
    if (index >= 0 && catalogue->metrics[index].kind == METRIC_TEXT)
        return error_set(err, -EINVAL, "%s is a text, and only numbers have a series", name);
    if (index >= 0)
        return index;
    char shown[METRIC_MAX_NAME + 2];
    TEXT_COPY(shown, name);
    text_make_printable(shown);
    struct suggestion suggestion = {.wanted = shown};
    for (size_t i = 0; i < catalogue->count; i++)
        suggestion_offer(&suggestion, catalogue->metrics[i].name);
    return error_set(err, -ENODATA, "history has no metric \"%s\"%s", shown,
                     suggestion_hint(&suggestion).text);
}

/* The next of the round steps. From a tier's own on they are multiples of it, and split no span. */
static int64_t step_after(int64_t step)
{
    static const int64_t steps[] = {1,   2,   5,    10,   15,   30,    60,    120,  180,
                                    300, 900, 1800, 3600, 7200, 10800, 21600, 43200};
    for (size_t i = 0; i < ARRAY_SIZE(steps); i++)
        if (steps[i] > step)
            return steps[i];
    int64_t days = step / SEC_PER_DAY;
    return (days + 1 + days / 16) * SEC_PER_DAY;
}

static int64_t point_number(const struct series *series, double time)
{
    double step = (double)series->step;
    return (int64_t)(floor(fmax(time, series->first) / step) - floor(series->first / step));
}

static struct period starts_of(const struct span_heads *heads)
{
    struct period starts = {INFINITY, -INFINITY};
    for (size_t i = 0; i < heads->count; i++) {
        starts.from = fmin(starts.from, (double)heads->all[i].start);
        starts.to = fmax(starts.to, (double)heads->all[i].last_start);
    }
    return starts;
}

static int cover_replace(struct series *series, struct period period, enum tier coarsest)
{
    free(series->heads.all);
    series->heads = (struct span_heads){0};
    return cover_find(series->answer->store, period, coarsest, COVER_MAX_SPANS, &series->heads);
}

/* The usual length of a span of the finest tier among them: a step below it would leave holes. */
static int64_t finest_seconds(const struct span_heads *heads)
{
    enum tier finest = TIER_DAYS;
    double seconds = 0;
    double count = 0;
    for (size_t i = 0; i < heads->count; i++) {
        finest = MIN(finest, heads->all[i].tier);
        seconds += heads->all[i].seconds;
        count += (double)heads->all[i].windows;
    }
    return MAX(tier_seconds(finest), llround(0.9 * seconds / fmax(count, 1)));
}

/* A slot has a value only in a point of one window, so its series is the last windows that fit. */
static struct period period_of_slot(const struct series *series, struct period period)
{
    struct span_head newest;
    if (!spans_newest(series->answer->store, TIER_WINDOWS, &newest))
        return period;
    double windows = fmax((double)series->answer->request->points - 1, 1);
    double last = fmin(period.to, round(newest.stop));
    period.from = fmax(period.from, last - windows * fmax(round(newest.seconds), 1));
    return period;
}

/* Picks the step, and the spans that are fine enough for it. */
static int series_plan(struct series *series, struct period period)
{
    if (metric_is_momentary(series->metric))
        period = period_of_slot(series, period);
    int status = cover_replace(series, period, TIER_DAYS);
    if (status < 0 || series->heads.count == 0)
        return status;
    struct period starts = starts_of(&series->heads);
    series->first = starts.from;
    series->step = 1;
    while (point_number(series, starts.to) >= (int64_t)series->answer->request->points &&
           (double)series->step <= starts.to - starts.from)
        series->step = step_after(series->step);
    for (enum tier tier = TIER_WINDOWS; tier <= TIER_DAYS; tier++) {
        if (tier < TIER_DAYS && series->step >= tier_seconds(tier + 1))
            continue;
        series->step = MAX(series->step, tier_seconds(tier));
        status = cover_replace(series, period, tier);
        if (status != -E2BIG)
            break;
    }
    for (int64_t least = finest_seconds(&series->heads); series->step < least;)
        series->step = step_after(series->step);
    return status;
}

static void point_add(struct series *series, const struct span_head *head, struct point *point)
{
    struct store *store = series->answer->store;
    CLEANUP(span_deinit) struct span span = {0};
    const struct sums *sums = &span.sums;
    if (series->job)
        spans_add_shares(store, head, selection_choose, series->job, &span.shares);
    else
        spans_load_metric(store, head, series->metric_id, &span.sums);
    if (span.shares.count > 0)
        sums = &span.shares.all[0].sums;
    extent_add(&point->extent, head);
    point->sums.seconds += sums->seconds;
    const struct cell *cell = sums_find(sums, series->metric_id);
    if (cell)
        db_check(&store->db, sums_add_cell(&point->sums, cell));
}

static json_t *number_if(struct value value, double number)
{
    return value_is_present(value) && isfinite(number) ? json_from_number(number) : json_null();
}

static struct value point_value(const struct series *series, const struct point *point,
                                double gap_seconds)
{
    if (present_is_denied(series->answer, series->metric))
        return value_missing(VALUE_DENIED);
    if (point->sums.cells[0].is_momentary && point->extent.windows > 1)
        return value_missing(VALUE_UNDEFINED);
    return cell_value(&point->sums.cells[0], series->metric->kind,
                      point->sums.seconds + gap_seconds);
}

/* A count's `seconds` are those in which it was counted, so that dividing by them is its rate. */
static json_t *point_present(const struct series *series, struct point *point)
{
    double start = point->extent.start;
    double gap_seconds = point->extent.gap_seconds;
    if (series->job) {
        start = floor(fmax(start, series->job->job.start));
        double lasted_seconds =
            selection_combine(series->answer, series->job, &point->extent, &point->sums);
        gap_seconds = gap_of(lasted_seconds, point->sums.seconds);
    }
    const struct cell *cell = &point->sums.cells[0];
    struct value value = point_value(series, point, gap_seconds);
    bool is_counted = series->metric->kind == METRIC_COUNT && value_is_present(value);
    double seconds = is_counted ? cell->present_seconds : point->sums.seconds;
    double scale = is_counted ? cell->weight : 1;
    bool is_level = cell->min == cell->max;
    return json_pack("{so sf so so so ss sf}", "start", json_from_number(start), "seconds",
                     round(seconds * 1e6) / 1e6, "value", number_if(value, value.number), "min",
                     number_if(value, is_level ? value.number : cell->min * scale), "max",
                     number_if(value, is_level ? value.number : cell->max * scale), "state",
                     value_state_name(value.state), "coverage", round(value.coverage * 1e6) / 1e6);
}

static int compare_heads(const void *left_head, const void *right_head)
{
    const struct span_head *left = left_head;
    const struct span_head *right = right_head;
    if (left->start != right->start)
        return left->start < right->start ? -1 : 1;
    return (left->since > right->since) - (left->since < right->since);
}

/* A span longer than the step is one point. Only a series of one point needs the MIN(). */
static int64_t point_number_of(const struct series *series, size_t head)
{
    int64_t number = point_number(series, (double)series->heads.all[head].start);
    return MIN(number, (int64_t)series->answer->request->points - 1);
}

static json_t *points_present(struct series *series)
{
    struct span_heads *heads = &series->heads;
    json_t *points = json_array();
    if (heads->count > 1)
        qsort(heads->all, heads->count, sizeof *heads->all, compare_heads);
    for (size_t next = 0; next < heads->count && series->answer->db->status == 0;) {
        struct point point = {0};
        int64_t number = point_number_of(series, next);
        while (next < heads->count && point_number_of(series, next) == number)
            point_add(series, &heads->all[next++], &point);
        if (point.sums.count > 0)
            answer_append(series->answer, points, point_present(series, &point));
        sums_deinit(&point.sums);
    }
    return points;
}

int answer_series(struct answer *answer, struct error *err)
{
    CLEANUP(selection_deinit) struct selection job = {0};
    const struct catalogue *catalogue = answer->known.catalogue;
    bool is_of_job = request_names_job(answer->request);
    int status = is_of_job ? lookup_selection(answer, &job, err) : 0;
    int index = status < 0 ? status : metric_find(catalogue, answer->request->name, err);
    if (index < 0)
        return index;
    struct series series = {answer, &catalogue->metrics[index], answer->known.ids[index],
                            .job = is_of_job ? &job : NULL};
    db_check(answer->db, series_plan(&series, period_asked(answer, is_of_job ? &job.job : NULL)));
    CLEANUP(json_decref) json_t *points = points_present(&series);
    free(series.heads.all);
    if (json_array_size(points) == 0)
        return error_set(err, -ENODATA, "history has no %s %sfor that time", series.metric->name,
                         is_of_job ? "of this job " : "");
    CLEANUP(json_decref) json_t *entries = catalogue_to_json(catalogue);
    json_t *body = answer->message->body;
    answer_set(answer, body, "metric", json_incref(json_array_get(entries, (size_t)index)));
    answer_set(answer, body, "step", json_integer(series.step));
    answer_set(answer, body, "points", TAKE(points));
    return 0;
}
