#include "alerts/detector/step.h"

#include <math.h>

#include "alerts/detector/fit.h"
#include "base/macros.h"

enum {
    BASELINE_POINTS = 22,
    FEWEST_BEFORE = 8,
    LATE_POINTS = 16,  /* a step is still looked for this long after it could first be found */
    QUIET_POINTS = 12, /* show a level to be quiet; fewer are so by chance */
    EDGE_POINTS = 3,   /* how far the fit may move the split */
};

static const double SIGNIFICANCE = 4.3; /* standard errors above 0 */
static const double MARGIN = 3.2;       /* and above the least effect */
static const double SPIKE_DEVIATIONS = 4;
static const double HOLDING_SHARE = 0.8;
static const double VOTING_SHARE = 0.6;
static const double STRAY_SHARE = 0.3; /* of the older points, that may be at the new level */
static const double TURBULENCE = 1.5;  /* a spread, in usual differences between points */
static const double RAGGED = 0.1;      /* a spread, as a share of the step */
static const double EDGE_SHARE = 0.4;
static const double AGREEMENT = 1.2;
static const double YOUTH = 12;
static const double QUIET = 4; /* how many times smaller a quiet level's spread is */

double step_baseline(const struct series *series, unsigned span)
{
    unsigned count = series->level_points;
    unsigned age = count > FEWEST_BEFORE ? MIN(span, count - FEWEST_BEFORE) : 0;
    return series_median(series, age, MIN(count - age, BASELINE_POINTS));
}

static bool is_nearer(double value, double to, double from)
{
    return fabs(value - to) < fabs(value - from);
}

static unsigned count_nearer(const struct series *series, unsigned age, unsigned count, double to,
                             double from)
{
    unsigned nearer = 0;
    for (unsigned i = 0; i < count; i++)
        nearer += is_nearer(series->values[age + i], to, from);
    return nearer;
}

bool step_holds(const struct series *series, unsigned count, double from, double to)
{
    unsigned votes = 0;
    unsigned ayes = 0;
    for (unsigned age = 0; age < count; age++) {
        double progress = ((double)series->values[age] - from) / (to - from);
        if (progress < -0.5)
            continue; /* a spike the other way is at neither level */
        if (votes++ == 0 && !(progress > 0.5))
            return false;
        ayes += progress > 0.5;
    }
    return ayes >= HOLDING_SHARE * votes && votes >= VOTING_SHARE * count;
}

/* The split that leaves the points nearest to their levels. No point has more than one vote. */
static unsigned rough_split(const struct series *series, unsigned most, double before, double after)
{
    unsigned best = 0;
    double best_gain = 0;
    double gain = 0;
    for (unsigned age = 0; age < most; age++) {
        double value = series->values[age];
        double vote = (fabs(value - before) - fabs(value - after)) / fabs(after - before);
        /* A spike, far from both levels, says little about when the new one began. */
        bool is_spike = fmin(fabs(value - before), fabs(value - after)) > fabs(after - before);
        gain += is_spike ? vote / 8 : vote;
        if (gain > best_gain) {
            best_gain = gain;
            best = age + 1;
        }
    }
    return best;
}

static unsigned count_before(const struct series *series, unsigned split)
{
    return MIN(series->level_points - split, BASELINE_POINTS);
}

static void measure_levels(const struct series *series, struct step *step)
{
    step->before = series_median(series, step->points, count_before(series, step->points));
    step->after = series_median(series, 0, step->points);
}

static void leave_out_spikes(struct fit *fit, const struct series *series, const struct step *step,
                             double deviation)
{
    unsigned split = step->points;
    fit->count = 0;
    for (unsigned age = 0; age < series->level_points; age++) {
        double value = series->values[age];
        double reach = SPIKE_DEVIATIONS * fmax(deviation, series->errors[age]);
        bool is_old = age + EDGE_POINTS >= split && fabs(value - step->before) <= reach;
        bool is_new = age < split + EDGE_POINTS && fabs(value - step->after) <= reach;
        if (is_old || is_new)
            fit->ages[fit->count++] = age;
    }
}

/* Moves the split to where the fit is best. Returns whether the step stands out of the noise. */
static bool refine(const struct series *series, struct step *step, double least)
{
    double rise = step->after - step->before;
    struct noise noise = series_noise(series, step->points);
    noise.deviation = fmax(noise.deviation, 1e-4 * fabs(rise));
    struct fit fit;
    leave_out_spikes(&fit, series, step, noise.deviation);
    fit_prepare(&fit, series, noise);

    unsigned rough = step->points;
    double best = 0;
    for (unsigned split = MAX(rough, EDGE_POINTS + 1) - EDGE_POINTS; split <= rough + EDGE_POINTS;
         split++) {
        struct estimate estimate = fit_step(&fit, split);
        double score = copysign(1, rise) * estimate.height / estimate.error;
        /* Splits that only spikes lie between are equal, and the rough one knows better. */
        if (score > best || (score >= best && split <= rough)) {
            best = score;
            step->points = split;
            step->height = estimate.height;
            step->error = estimate.error;
        }
    }
    /* A sharp edge counts only as far as the medians bear it out: it may be a spike's. */
    double height = fmin(fabs(step->height), AGREEMENT * fabs(rise));
    /* Noise that was measured on few points may be larger than it seems. */
    double error = step->error * (1 + YOUTH / noise.points);
    return best > 0 && height >= fmax(SIGNIFICANCE * error, least + MARGIN * error);
}

/* Whether the series only goes back to where it was before a burst that never counted. */
static bool ends_burst(const struct series *series, const struct step *step)
{
    if (series->level_points < step->points + 2 * FEWEST_BEFORE)
        return false;
    double oldest = series_median(series, series->level_points - FEWEST_BEFORE, FEWEST_BEFORE);
    return fabs(oldest - step->after) < fabs(step->before - step->after) / 8;
}

static bool is_clean(const struct series *series, const struct step *step, double least)
{
    unsigned count = count_before(series, step->points);
    return fabs(step->after - step->before) >= least && !ends_burst(series, step) &&
           step_holds(series, step->points, step->before, step->after) &&
           count_nearer(series, step->points, count, step->after, step->before) <=
               STRAY_SHARE * count;
}

static bool is_turbulent(const struct series *series, const struct step *step)
{
    double spread = series_spread(series, 0, step->points, step->after);
    double usual = fmax(sqrt((double)series->scatter.far), series->errors[0]);
    return spread > TURBULENCE * usual && spread > RAGGED * fabs(step->after - step->before);
}

/* Per point, among `count` points from `age` back. */
static double slope(const struct series *series, unsigned age, unsigned count)
{
    unsigned half = (count + 1) / 2;
    unsigned distance = count - half;
    double rise = series_median(series, age, half) - series_median(series, age + distance, half);
    return distance ? rise / distance : 0;
}

/* Whether the slope on both sides explains most of it. */
static bool is_sloped(const struct series *series, const struct step *step)
{
    unsigned older = count_before(series, step->points);
    double drift = (slope(series, 0, step->points) * step->points +
                    slope(series, step->points, older) * older) /
                   2;
    return drift / (step->after - step->before) > 1 - EDGE_SHARE &&
           fabs(drift) > 3.5 * sqrt((double)series->scatter.far);
}

static bool lacks_edge(const struct series *series, const struct step *step)
{
    unsigned count = MIN(EDGE_POINTS, MIN(step->points, count_before(series, step->points)));
    double edge = fabs(series_median(series, step->points - count, count) -
                       series_median(series, step->points, count));
    double rise = fabs(step->after - step->before);
    return edge < EDGE_SHARE * rise && rise - edge > 2.5 * sqrt((double)series->scatter.far);
}

/* The split from `least` to `most` that best parts the points beyond `edge` from the others. */
static unsigned split_at_edge(const struct series *series, unsigned least, unsigned most,
                              double edge, double sign)
{
    unsigned best = least;
    int best_gain = 0;
    int gain = 0;
    for (unsigned age = least; age < most; age++) {
        gain += sign * ((double)series->values[age] - edge) > 0 ? 1 : -1;
        if (gain > best_gain) {
            best_gain = gain;
            best = age + 1;
        }
    }
    return best;
}

unsigned step_onset(const struct series *series, unsigned points, double before, double after)
{
    unsigned held = MIN(series->seen, SERIES_POINTS);
    if (points < QUIET_POINTS || points + QUIET_POINTS > held)
        return points;
    double oldest = series_median(series, held - QUIET_POINTS, QUIET_POINTS);
    double latest = series_median(series, 0, QUIET_POINTS);
    double sign = copysign(1, after - before);
    double margin = RAGGED * fabs(after - before);
    double oldest_spread = series_spread(series, held - QUIET_POINTS, QUIET_POINTS, oldest);
    double latest_spread = series_spread(series, 0, QUIET_POINTS, latest);
    if (fabs(oldest - before) < 2 * margin &&
        series_spread(series, 0, points, after) > QUIET * oldest_spread)
        return split_at_edge(series, points, held - QUIET_POINTS,
                             oldest + sign * fmax(margin, QUIET * oldest_spread), sign);
    if (series_spread(series, points, held - points, before) > QUIET * latest_spread)
        return split_at_edge(series, QUIET_POINTS, points,
                             latest - sign * fmax(margin, QUIET * latest_spread), sign);
    return points;
}

enum step_verdict step_find(const struct series *series, unsigned span, double least,
                            struct step *out)
{
    unsigned fewest = MIN(span, FEWEST_BEFORE);
    if (series->level_points < span + fewest)
        return STEP_NONE;
    double after = series_median(series, 0, span);
    double before = step_baseline(series, span);
    double earlier = step_baseline(series, MIN(2 * span, span + LATE_POINTS));
    if (fabs(after - before) < fabs(after - earlier) / 2)
        before = earlier;
    if (fabs(after - before) < least)
        return STEP_NONE;

    unsigned most = MIN(span + LATE_POINTS, series->level_points - fewest);
    *out = (struct step){.points = rough_split(series, most, before, after)};
    if (out->points == 0 || out->points + EDGE_POINTS < span)
        return STEP_POSSIBLE;
    measure_levels(series, out);
    if (!is_clean(series, out, least) || !refine(series, out, least))
        return STEP_NONE;
    if (out->points < span)
        return STEP_POSSIBLE;
    measure_levels(series, out);
    out->is_gradual = is_sloped(series, out) || lacks_edge(series, out);
    out->is_turbulent = is_turbulent(series, out);
    return is_clean(series, out, least) ? STEP_FOUND : STEP_NONE;
}
