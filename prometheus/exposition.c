#include "prometheus/exposition.h"

#include <math.h>
#include <stdio.h>

#include "base/hash.h"
#include "prometheus/named.h"
#include "prometheus/names.h"
#include "prometheus/syntax.h"

struct total {
    double sum;
    bool is_listed; /* in the catalogue of the window that is being counted */
};

void exposition_init(struct exposition *exposition, double started_at)
{
    /* Twice, because a changed catalogue's counts come before the old ones go. */
    *exposition = (struct exposition){.totals = MAP_OF(struct total, 2UL * CATALOGUE_MAX_METRICS),
                                      .started_at = started_at};
}

void exposition_deinit(struct exposition *exposition)
{
    map_deinit(&exposition->totals);
}

static bool total_keep(uint64_t key UNUSED, void *value, void *context UNUSED)
{
    return ((const struct total *)value)->is_listed;
}

static bool total_unlist(uint64_t key UNUSED, void *value, void *context UNUSED)
{
    ((struct total *)value)->is_listed = false;
    return true;
}

void exposition_count(struct exposition *exposition, const struct window *window)
{
    map_sweep(&exposition->totals, total_unlist, NULL);
    for (size_t i = 0; i < window->catalogue->count; i++) {
        const struct metric *metric = &window->catalogue->metrics[i];
        struct total *total = metric->kind == METRIC_COUNT
                                  ? map_add(&exposition->totals, hash_text(metric->name))
                                  : NULL;
        /* A missing value adds 0. A step back would be taken for a restart. */
        if (total)
            *total = (struct total){total->sum + MAX(window->readings[i].value.number, 0), true};
    }
    map_sweep(&exposition->totals, total_keep, NULL);
    exposition->last_window_end = round((double)window->start + window->seconds);
}

static void preamble_write(const struct exposition *exposition, struct buffer *out)
{
    struct family build = {out, "perfgauge_build_info", .help = "The agent's version; always 1"};
    family_add(&build, "version=\"" PERFGAUGE_VERSION "\"", 1);
    gauge_write(out, "perfgauge_start_timestamp_seconds", "When the counters started from 0",
                round(exposition->started_at));
    gauge_write(out, "perfgauge_interval_seconds", "The length of a whole window",
                exposition->interval_seconds);
    if (exposition->last_window_end > 0)
        gauge_write(out, "perfgauge_window_end_timestamp_seconds", "When the last window ended",
                    exposition->last_window_end);
}

void exposition_write_bare(const struct exposition *exposition, bool is_down, struct buffer *out)
{
    preamble_write(exposition, out);
    if (is_down)
        gauge_write(out, FAMILY_UP, "1 while the agent delivers windows, else 0", 0);
}

/* Neighbours in the catalogue that make one family: a node's metric, or all of its sockets. */
struct members {
    enum name_scope scope;
    size_t first;
    size_t count;
};

/* NaN if the window has no value: a counter that stood still would claim a rate of 0. */
static double number_of(const struct exposition *exposition, const struct window *window,
                        size_t index, bool as_total)
{
    const struct metric *metric = &window->catalogue->metrics[index];
    struct value value = window->readings[index].value;
    if (!value_is_present(value))
        return NAN;
    if (!as_total)
        return metric->kind == METRIC_COUNT ? value.number / window->seconds : value.number;
    const struct total *total = map_find(&exposition->totals, hash_text(metric->name));
    return total ? total->sum : NAN;
}

static void members_write(const struct exposition *exposition, const struct window *window,
                          const struct metric *metric, struct members members, struct buffer *out)
{
    struct prometheus_name name = prometheus_name_in(members.scope, metric);
    struct family families[] = {family_of_total(&name, metric, out),
                                family_of_gauge(&name, metric, out)};
    for (size_t i = name.total[0] ? 0 : 1; i < ARRAY_SIZE(families); i++) {
        for (size_t j = 0; j < members.count; j++) {
            char labels[48] = "";
            if (members.scope == SCOPE_SOCKET)
                snprintf(labels, sizeof labels, "socket=\"%zu\"", j);
            double number = number_of(exposition, window, members.first + j, i == 0);
            family_add(&families[i], labels, number / name.divisor);
        }
    }
}

static void metrics_write(const struct exposition *exposition, const struct window *window,
                          struct buffer *out)
{
    for (size_t i = 0; i < window->catalogue->count; i++) {
        const struct metric *metric = &window->catalogue->metrics[i];
        if (!prometheus_is_direct(metric))
            continue;
        size_t sockets = catalogue_sockets_after(window->catalogue, i);
        members_write(exposition, window, metric, (struct members){SCOPE_NODE, i, 1}, out);
        members_write(exposition, window, metric, (struct members){SCOPE_SOCKET, i + 1, sockets},
                      out);
        i += sockets;
    }
}

static void coverage_write(const struct window *window, struct buffer *out)
{
    struct family family = {out, "perfgauge_metric_coverage_ratio",
                            .help = "For each metric that is not exact, its state and the share of "
                                    "the window that was counted; 0 if it is missing"};
    for (size_t i = 0; i < window->catalogue->count; i++) {
        const struct metric *metric = &window->catalogue->metrics[i];
        struct value value = window->readings[i].value;
        if (value.state == VALUE_EXACT || !prometheus_is_direct(metric))
            continue;
        char labels[2 * METRIC_MAX_NAME];
        snprintf(labels, sizeof labels, "metric=\"%s\",state=\"%s\"", metric->name,
                 value_state_name(value.state));
        family_add(&family, labels, value_is_present(value) ? value.coverage : 0);
    }
}

void exposition_write(const struct exposition *exposition, const struct window *window,
                      struct buffer *out)
{
    preamble_write(exposition, out);
    gauge_write(out, "perfgauge_window_duration_seconds", "The length of the last window",
                window->seconds);
    metrics_write(exposition, window, out);
    coverage_write(window, out);
    named_jobs_write(window, exposition->caps.jobs, out);
    named_frames_write(window, exposition->caps.frames, out);
    named_findings_write(window, exposition->caps, out);
}
