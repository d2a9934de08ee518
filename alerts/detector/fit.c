#include "alerts/detector/fit.h"

#include <math.h>

/* This share of the noise is taken to be uncorrelated, so that no single point decides. */
static const double WHITE_SHARE = 0.02;
static const double CYCLE_MEMORY_DAYS = 30;

static double seconds_between(const struct series *series, unsigned age, unsigned other)
{
    return fabs((double)(series_time(series, age) - series_time(series, other)));
}

/* Each point's place in usual intervals, so that noise forgets across a gap. */
static void place_points(const struct series *series, double places[SERIES_POINTS])
{
    double interval = INFINITY;
    for (unsigned age = 1; age < series->level_points; age++)
        if (seconds_between(series, age, age - 1) > 0)
            interval = fmin(interval, seconds_between(series, age, age - 1));
    places[0] = 0;
    for (unsigned age = 1; age < series->level_points; age++)
        places[age] =
            places[age - 1] + fmax(1, floor(seconds_between(series, age, age - 1) / interval));
}

/* How alike a smooth daily cycle is at two times. */
static double cycle_likeness(double seconds)
{
    double days = seconds / SERIES_DAY_SECONDS;
    return exp(cos(2 * M_PI * days) - 1 - pow(days / CYCLE_MEMORY_DAYS, 2));
}

static void fill_covariance(struct fit *fit, const struct series *series, struct noise noise)
{
    double places[SERIES_POINTS];
    place_points(series, places);
    double variance = noise.deviation * noise.deviation;
    double cycle = pow(series_swing(series, noise.deviation), 2) / 2;
    for (unsigned i = 0; i < fit->count; i++) {
        unsigned age = fit->ages[i];
        for (unsigned j = 0; j <= i; j++) {
            unsigned other = fit->ages[j];
            fit->factor[i][j] = variance * pow(noise.correlation, places[age] - places[other]) +
                                cycle * cycle_likeness(seconds_between(series, age, other));
        }
        /* The measured noise holds the known error already, unless that is larger. */
        double unseen = pow(series->errors[age], 2) - variance * (1 - noise.correlation);
        fit->factor[i][i] += fmax(WHITE_SHARE * variance, unseen) + 1e-10 * cycle;
    }
}

static double dot(const double *a, const double *b, unsigned count)
{
    double sum = 0;
    for (unsigned i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void factorise(struct fit *fit)
{
    for (unsigned i = 0; i < fit->count; i++) {
        double *row = fit->factor[i];
        for (unsigned j = 0; j < i; j++)
            row[j] = (row[j] - dot(row, fit->factor[j], j)) / fit->factor[j][j];
        row[i] = sqrt(fmax(row[i] - dot(row, row, i), 1e-12 * row[i]));
    }
}

static void whiten(const struct fit *fit, double *numbers)
{
    for (unsigned i = 0; i < fit->count; i++)
        numbers[i] = (numbers[i] - dot(fit->factor[i], numbers, i)) / fit->factor[i][i];
}

void fit_prepare(struct fit *fit, const struct series *series, struct noise noise)
{
    fill_covariance(fit, series, noise);
    factorise(fit);
    for (unsigned i = 0; i < fit->count; i++) {
        fit->values[i] = series->values[fit->ages[i]];
        fit->ones[i] = 1;
    }
    whiten(fit, fit->values);
    whiten(fit, fit->ones);
}

struct estimate fit_step(const struct fit *fit, unsigned split)
{
    unsigned count = fit->count;
    if (count < 2 || split <= fit->ages[0] || split > fit->ages[count - 1])
        return (struct estimate){.error = INFINITY};
    double step[SERIES_POINTS];
    for (unsigned i = 0; i < count; i++)
        step[i] = fit->ages[i] < split;
    whiten(fit, step);
    double constant = dot(step, fit->ones, count) / dot(fit->ones, fit->ones, count);
    for (unsigned i = 0; i < count; i++)
        step[i] -= constant * fit->ones[i];
    double weight = dot(step, step, count);
    return (struct estimate){.height = dot(step, fit->values, count) / weight,
                             .error = 1 / sqrt(weight)};
}
