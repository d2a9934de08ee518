#include "alerts/detector/series.h"

#include <math.h>
#include <string.h>

#include "base/macros.h"

enum {
    FAR_LAG = 6,
    LEVEL_POINTS = 15,
    SCATTER_EVERY = 8,
    SCATTER_MEMORY_POINTS = 240,
    BURST_MEMORY_POINTS = 1000,
    SWING_MEMORY_SECONDS = 4 * SERIES_DAY_SECONDS,
    LONGEST_STEP_SECONDS = 3600, /* more than this between two points was not watched */
};

static const double MAD_TO_DEVIATION = 1.4826;
static const double QUIETER = 3;
static const double MOST_CORRELATION = 0.97;
static const double LIKELY_SWING = 0.25; /* of the level, until half a day has been seen */

static double clamp(double value, double least, double most)
{
    return fmin(fmax(value, least), most);
}

static uint32_t watched_step_seconds(const struct series *series)
{
    int32_t seconds = series->seen > 1 ? (int32_t)(series->times[0] - series->times[1]) : 0;
    return (uint32_t)clamp(seconds, 0, LONGEST_STEP_SECONDS);
}

void series_add(struct series *series, int64_t time, double value, double error)
{
    memmove(series->values + 1, series->values, sizeof series->values - sizeof(float));
    memmove(series->errors + 1, series->errors, sizeof series->errors - sizeof(float));
    memmove(series->times + 1, series->times, sizeof series->times - sizeof(uint32_t));
    series->values[0] = (float)clamp(value, -SERIES_LARGEST, SERIES_LARGEST);
    series->errors[0] = (float)clamp(error, 0, SERIES_LARGEST);
    series->times[0] = (uint32_t)time;
    series->time = time;
    series->seen += series->seen < UINT32_MAX;
    series->level_points += series->level_points < SERIES_POINTS;
    if (series->watched_seconds < SERIES_DAY_SECONDS)
        series->watched_seconds += watched_step_seconds(series);
}

int64_t series_time(const struct series *series, unsigned age)
{
    return series->time - (int32_t)(series->times[0] - series->times[age]);
}

/* Sorts `numbers`. For so few, insertion beats qsort(). */
static double median(float *numbers, unsigned count)
{
    for (unsigned i = 1; i < count; i++) {
        float number = numbers[i];
        unsigned at = i;
        for (; at > 0 && numbers[at - 1] > number; at--)
            numbers[at] = numbers[at - 1];
        numbers[at] = number;
    }
    return count ? ((double)numbers[(count - 1) / 2] + (double)numbers[count / 2]) / 2 : 0;
}

double series_median(const struct series *series, unsigned age, unsigned count)
{
    float values[SERIES_POINTS];
    memcpy(values, series->values + age, count * sizeof *values);
    return median(values, count);
}

double series_spread(const struct series *series, unsigned age, unsigned count, double level)
{
    float distances[SERIES_POINTS];
    for (unsigned i = 0; i < count; i++)
        distances[i] = fabsf(series->values[age + i] - (float)level);
    return median(distances, count);
}

static float mean_square_at_lag(const struct series *series, unsigned lag, unsigned split)
{
    float sizes[SERIES_POINTS];
    unsigned count = 0;
    for (unsigned age = 0; age + lag < series->level_points; age++)
        if (age >= split || age + lag < split)
            sizes[count++] = fabsf(series->values[age] - series->values[age + lag]);
    double limit = 3 * MAD_TO_DEVIATION * median(sizes, count);
    double sum = 0;
    unsigned kept = 0;
    for (; kept < count && (double)sizes[kept] <= limit; kept++)
        sum += (double)sizes[kept] * (double)sizes[kept];
    return kept ? (float)(sum / kept) : 0;
}

static struct scatter measure_scatter(const struct series *series, unsigned split)
{
    return (struct scatter){.near = mean_square_at_lag(series, 1, split),
                            .far = mean_square_at_lag(series, FAR_LAG, split)};
}

/* Solves far / near = (1 - c^FAR_LAG) / (1 - c) for c. */
static double correlation_of(double near, double far)
{
    double low = 0;
    double high = MOST_CORRELATION;
    for (int i = 0; i < 10; i++) {
        double middle = (low + high) / 2;
        if (near * (1 - pow(middle, FAR_LAG)) < far * (1 - middle))
            low = middle;
        else
            high = middle;
    }
    return low;
}

struct noise series_noise(const struct series *series, unsigned split)
{
    /* The latest points overrule the past where they are clearly noisier, or far quieter. */
    struct scatter now = measure_scatter(series, split);
    double trust = series->scatter_points > SERIES_POINTS ? 0.5 : 1;
    double near = clamp(series->scatter.near, trust * (double)now.near, QUIETER * (double)now.near);
    double far =
        clamp(series->scatter.far, trust * trust * (double)now.far, 2 * QUIETER * (double)now.far);
    double correlation = correlation_of(near, far);
    return (struct noise){
        .deviation = sqrt(fmax(near / (1 - correlation), far) / 2),
        .correlation = correlation,
        .points = MAX(series->scatter_points, series->level_points),
    };
}

double series_swing(const struct series *series, double deviation)
{
    double seen = ((double)series->high - (double)series->low) / 2;
    double swing = fmax(0, seen - deviation);
    double share = series->watched_seconds / (SERIES_DAY_SECONDS / 2.0);
    if (share >= 1)
        return swing;
    double likely = LIKELY_SWING * fabs((double)series->high + (double)series->low) / 2;
    return fmax(swing, fmin(likely, 2 * (seen + deviation) / fmax(share, 1e-6)));
}

static void learn_scatter(struct series *series)
{
    struct scatter now = measure_scatter(series, 0);
    uint32_t points = MAX(series->scatter_points + SCATTER_EVERY, series->level_points);
    /* While all the points are still at hand, measuring them anew is best. */
    float weight = points <= SERIES_POINTS ? 1 : (float)SCATTER_EVERY / (float)points;
    series->scatter.near += weight * (now.near - series->scatter.near);
    series->scatter.far += weight * (now.far - series->scatter.far);
    series->scatter_points = MIN(points, SCATTER_MEMORY_POINTS);
}

/* It lags by the longest span, so that a step is found before it could pass for drift. */
static void learn_swing(struct series *series)
{
    if (series->seen <= SERIES_LEARNING_POINTS) {
        series->low = series->high = (float)series_median(series, 0, series->level_points);
        return;
    }
    if (series->level_points < SERIES_LONGEST_SPAN + LEVEL_POINTS)
        return;
    float level = (float)series_median(series, SERIES_LONGEST_SPAN, LEVEL_POINTS);
    float fading = (float)watched_step_seconds(series) / SWING_MEMORY_SECONDS;
    series->low = fminf(level, series->low + fading * (level - series->low));
    series->high = fmaxf(level, series->high + fading * (level - series->high));
}

/* The length of the longest excursion that the latest point ends, or 0. */
static unsigned ended_burst(const struct series *series, double usual, double least)
{
    double latest = series->values[0];
    double low = INFINITY;
    double high = -INFINITY;
    unsigned longest = 0;
    for (unsigned length = 1; length <= SERIES_LONGEST_SPAN && length + 1 < series->seen;
         length++) {
        low = fmin(low, series->values[length]);
        high = fmax(high, series->values[length]);
        double earlier = series->values[length + 1];
        double height = fmax(low - fmax(latest, earlier), fmin(latest, earlier) - high);
        /* The usual points between two spikes are no burst. */
        if (height > least && fmax(fabs(latest - usual), fabs(earlier - usual)) < height / 2)
            longest = length;
    }
    return longest;
}

void series_learn(struct series *series, double usual, double least, bool is_calm)
{
    if (is_calm && series->seen % SCATTER_EVERY == 0 && series->level_points > 2 * FAR_LAG)
        learn_scatter(series);
    learn_swing(series);
    unsigned burst = ended_burst(series, usual, fmax(least, 2 * sqrt((double)series->scatter.far)));
    series->burst = fmaxf((float)burst, series->burst * (1 - 1.0F / BURST_MEMORY_POINTS));
}

bool series_ramp(struct series *series, unsigned points, double level)
{
    double slack = ((double)series->high - (double)series->low) / 2;
    bool is_known = level > (double)series->low - slack && level < (double)series->high + slack;
    series->low = fminf(series->low, (float)level);
    series->high = fmaxf(series->high, (float)level);
    series->level_points = points;
    return is_known;
}

void series_restart(struct series *series, unsigned points, double before, double after)
{
    series->level_points = points;
    /* Noise and swing mostly grow with the level, so the old ones say little about a far one. */
    bool is_far = fabs(after - before) > fmin(fabs(before), fabs(after));
    double scale = is_far && fabs(after) < fabs(before) ? fabs(after / before) : 1;
    double most = 2 * SERIES_LARGEST;
    series->low = (float)clamp(after + scale * ((double)series->low - before), -most, most);
    series->high = (float)clamp(after + scale * ((double)series->high - before), -most, most);
    if (is_far) {
        series->scatter = (struct scatter){0};
        series->scatter_points = 0;
    }
}
