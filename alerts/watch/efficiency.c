#include "alerts/watch/efficiency.h"

#include <math.h>

static const struct measure {
    const char *metric;
    const char *title;
    const char *units;
    const char *units_by_time; /* NULL if it needs instructions */
    double instructions;       /* in its unit of work; 0 for a metric that is a ratio already */
    double min_effect;
    /* A smaller change costs under about 1% of the time, however large it is in percent. */
    double floor;
    double floor_by_time;
} measures[EFFICIENCIES] = {
    [EFFICIENCY_MAJOR_FAULTS] = {"major_faults", "major faults", "per billion instructions",
                                 "per CPU second", 1e9, 1, 20, 50},
    [EFFICIENCY_PAGE_FAULTS] = {"page_faults", "page faults", "per million instructions",
                                "per CPU second", 1e6, 0.5, 3, 8000},
    [EFFICIENCY_LLC_MPKI] = {"llc_mpki", "cache misses", "per 1000 instructions", NULL, 0, 0.5, 1,
                             0},
    [EFFICIENCY_BRANCH_MISSES] = {"branch_misses", "branch misses", "per 1000 instructions", NULL,
                                  1e3, 0.3, 1, 0},
    [EFFICIENCY_IPC] = {"ipc", "IPC", "instructions/cycle", NULL, 0, 0.1, 0.03, 0},
};

static bool is_usable(struct value value)
{
    return value_is_present(value) &&
           (value.state == VALUE_EXACT || value.coverage >= LEAST_COVERAGE);
}

/* As opposed to missing for now. */
static bool is_never_counted(struct value value)
{
    return value.state >= VALUE_NOT_COUNTING;
}

static void gauge_add(const char *metric, const struct window *used, struct ratio *sum)
{
    const struct reading *reading = &used->readings[catalogue_find(used->catalogue, metric)];
    double weight = reading->weight > 0 ? reading->weight : used->seconds;
    sum->events += reading->value.number * weight;
    sum->work += weight;
}

void efficiency_add(enum efficiency which, const struct window *used, struct ratio *sum)
{
    const struct measure *measure = &measures[which];
    struct value value = window_get(used, measure->metric);
    if (!is_usable(value))
        return;
    if (measure->instructions == 0) {
        gauge_add(measure->metric, used, sum);
        return;
    }
    struct value work = window_get(used, "instructions");
    bool is_by_time = measure->units_by_time && is_never_counted(work);
    if (is_by_time)
        work = window_get(used, "cpu_seconds");
    if (!is_usable(work) || (sum->work > 0 && sum->is_per_cpu_second != is_by_time))
        return;
    sum->is_per_cpu_second = is_by_time;
    sum->events += value.number;
    sum->work += work.number / (is_by_time ? 1 : measure->instructions);
}

struct point efficiency_point(enum efficiency which, const struct ratio *sum, int64_t time)
{
    double error = measures[which].instructions > 0 ? sqrt(fabs(sum->events) + 1) / sum->work : 0;
    return (struct point){time, sum->events / sum->work, error};
}

struct detector_settings efficiency_settings(enum efficiency which, bool is_per_cpu_second,
                                             const struct policy *policy)
{
    const struct measure *measure = &measures[which];
    struct detector_settings settings = policy->detector;
    settings.direction = which == EFFICIENCY_IPC ? DIRECTION_DOWN : DIRECTION_UP;
    settings.min_change = is_per_cpu_second ? measure->floor_by_time : measure->floor;
    settings.min_effect = which == EFFICIENCY_IPC && policy->min_effect > 0
                              ? policy->min_effect
                              : fmax(measure->min_effect, policy->min_effect);
    return settings;
}

const char *efficiency_metric(enum efficiency which)
{
    return measures[which].metric;
}

void efficiency_describe(enum efficiency which, bool is_per_cpu_second, struct finding *out)
{
    const struct measure *measure = &measures[which];
    out->kind = FINDING_SHIFT;
    TEXT_COPY(out->metric, measure->metric);
    TEXT_COPY(out->title, measure->title);
    TEXT_COPY(out->units, is_per_cpu_second && measure->units_by_time ? measure->units_by_time
                                                                      : measure->units);
}
