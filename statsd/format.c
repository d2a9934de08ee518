#include "statsd/format.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/hash.h"
#include "model/label.h"
#include "model/ranking.h"
#include "statsd/events.h"

#define METRIC_UP "agent_up"

enum {
    FUNCTION_WORD_SIZE = LABEL_SIZE,
    BINARY_WORD_SIZE = 48,
    NAME_SIZE = 160,
};

void formatter_init(struct formatter *formatter, const struct syntax *syntax, size_t top,
                    size_t max_frame_names)
{
    *formatter = (struct formatter){
        .syntax = *syntax,
        .top = top,
        .frames.max_count = max_frame_names,
        .markers.max_count = CATALOGUE_MAX_METRICS + 1,
    };
    remainders_init(&formatter->remainders);
}

void formatter_deinit(struct formatter *formatter)
{
    transients_deinit(&formatter->frames);
    transients_deinit(&formatter->markers);
    job_series_deinit(&formatter->jobs);
    traces_deinit(&formatter->traces);
    remainders_deinit(&formatter->remainders);
}

static struct statsd_series series_named(const struct formatter *formatter, const char *name)
{
    return series_make(&formatter->syntax, name, NULL, 0);
}

/* Markers have a dot in their names, which no metric of the catalogue has. NULL without memory. */
static struct transient *marker_get(struct formatter *formatter, const char *name)
{
    struct transient *marker = transients_find(&formatter->markers, hash_text(name));
    if (marker)
        return marker;
    struct statsd_series series = series_named(formatter, name);
    return transients_add(&formatter->markers, hash_text(name), &series);
}

/* statsd cannot withdraw a gauge, and 0 would be false, so a marker says that it is out of date. */
static void track_staleness(struct formatter *formatter, const char *name, struct value value,
                            struct queue *out)
{
    char marker_name[NAME_SIZE];
    snprintf(marker_name, sizeof marker_name, "stale.%s", name);
    if (value_is_present(value)) {
        marker_get(formatter, marker_name);
        return;
    }
    struct transient *marker = transients_find(&formatter->markers, hash_text(marker_name));
    if (marker)
        transient_set(marker, 1, out);
}

static void format_count(struct formatter *formatter, const struct window *window, const char *name,
                         struct value count, struct queue *out)
{
    struct statsd_series series = series_named(formatter, name);
    const struct dialect *dialect = formatter->syntax.dialect;
    series_count(&series, remainders_round(&formatter->remainders, dialect, &series, count.number),
                 out);

    char rate_name[NAME_SIZE];
    snprintf(rate_name, sizeof rate_name, "%s_per_sec", name);
    struct value rate = value_derive(count.number / window->seconds, count, count);
    if (!value_is_present(rate) || catalogue_find(window->catalogue, rate_name) >= 0)
        return;
    series = series_named(formatter, rate_name);
    series_gauge(&series, rate.number, NULL, out);
}

static void format_metric(struct formatter *formatter, const struct window *window, size_t index,
                          struct queue *out)
{
    const struct metric *metric = &window->catalogue->metrics[index];
    struct value value = window->readings[index].value;
    if (metric->kind == METRIC_TEXT)
        return;
    track_staleness(formatter, metric->name, value, out);
    if (!value_is_present(value))
        return;
    if (metric->kind == METRIC_COUNT) {
        format_count(formatter, window, metric->name, value, out);
        return;
    }
    struct statsd_series series = series_named(formatter, metric->name);
    series_gauge(&series, value.number, NULL, out);
    formatter->has_said_up |= strcmp(metric->name, METRIC_UP) == 0;
}

static bool is_placeholder(const char *function)
{
    return strcmp(function, FRAME_UNKNOWN) == 0 || strcmp(function, FRAME_OVERFLOW) == 0;
}

/* If anything was lost, or `salt` is not 0, the word ends in '-' and a hash of the whole name. */
static void function_word(const char *function, uint64_t salt, char out[FUNCTION_WORD_SIZE])
{
    syntax_make_word(function, "", out, FUNCTION_WORD_SIZE);
    if (!salt && (strcmp(out, function) == 0 || is_placeholder(function)))
        return;
    char label[FUNCTION_WORD_SIZE - (sizeof "-01234567" - 1)];
    label_function(function, label, sizeof label);
    /* A label has a hash only if it lost something itself, and one hash is enough. */
    char *label_hash = strcmp(label, function) != 0 ? strrchr(label, '~') : NULL;
    if (label_hash)
        *label_hash = '\0';
    syntax_make_word(label, "", out, sizeof label);
    size_t length = strlen(out);
    snprintf(out + length, FUNCTION_WORD_SIZE - length, "-%08" PRIx32,
             (uint32_t)hash_bytes(function, strlen(function), salt));
}

static struct statsd_series frame_series(const struct syntax *syntax, struct frame frame,
                                         uint64_t salt)
{
    bool has_tags = syntax->dialect->first_tag != NULL;
    char function[FUNCTION_WORD_SIZE];
    char binary[BINARY_WORD_SIZE];
    function_word(frame.function, salt, function);
    syntax_make_word(frame.binary, has_tags ? "-." : "-", binary, sizeof binary);
    if (has_tags) {
        const struct tag tags[] = {{"function", function}, {"binary", binary}};
        return series_make(syntax, "hot.pct", tags, ARRAY_SIZE(tags));
    }
    char name[NAME_SIZE];
    snprintf(name, sizeof name, "hot.%s.%s", binary, function);
    return series_make(syntax, name, NULL, 0);
}

/* NULL if the frame can have no name of its own. */
static struct transient *frame_gauge(struct formatter *formatter, struct frame frame)
{
    struct transients *frames = &formatter->frames;
    uint64_t key = hash_bytes(frame.function, strlen(frame.function), hash_text(frame.binary));
    struct transient *gauge = transients_find(frames, key);
    if (gauge || frames->count >= frames->max_count)
        return gauge;
    /* The second spelling parts those that look alike, such as f in a.out and f in a_out. */
    const uint64_t salts[] = {0, key};
    for (size_t i = 0; i < ARRAY_SIZE(salts); i++) {
        struct statsd_series series = frame_series(&formatter->syntax, frame, salts[i]);
        if (!transients_hold(frames, &series, formatter->syntax.dialect->folds_case))
            return transients_add(frames, key, &series);
    }
    return NULL;
}

static void format_frames(struct formatter *formatter, const struct profile *profile,
                          struct queue *out)
{
    CLEANUP(ranking_deinit) struct ranking hot;
    if (ranking_init(&hot, profile, RANK_BY_FUNCTION, formatter->top) < 0)
        out->lost += formatter->top;
    double other_percent = 0;
    for (size_t i = 0; i < hot.count; i++) {
        struct transient *gauge = frame_gauge(formatter, hot.rows[i].frame);
        if (gauge) {
            transient_set(gauge, hot.rows[i].percent, out);
        } else {
            other_percent += hot.rows[i].percent;
            formatter->frames_without_name++;
        }
    }
    struct transient *other = other_percent > 0 ? marker_get(formatter, "hot.other") : NULL;
    if (other)
        transient_set(other, other_percent, out);
}

static void sweep(struct formatter *formatter, struct queue *out)
{
    transients_sweep(&formatter->frames, out);
    transients_sweep(&formatter->markers, out);
    transients_sweep(&formatter->jobs.gauges, out);
    transients_sweep(&formatter->traces.gauges, out);
}

void format_window(struct formatter *formatter, const struct window *window, struct queue *out)
{
    for (size_t i = 0; i < window->catalogue->count; i++)
        format_metric(formatter, window, i, out);
    format_frames(formatter, window_published(window), out);
    job_series_format(&formatter->jobs, &formatter->syntax, &formatter->remainders, window, out);
    traces_format(&formatter->traces, &formatter->syntax, window, out);
    events_format(&formatter->syntax, window, out);
    remainders_sweep(&formatter->remainders);
    sweep(formatter, out);
}

void format_farewell(struct formatter *formatter, struct queue *out)
{
    /* Markers go too: the next agent would not know that it has to clear them. */
    sweep(formatter, out);
    struct statsd_series up = series_named(formatter, METRIC_UP);
    if (formatter->has_said_up)
        series_gauge(&up, 0, NULL, out);
}
