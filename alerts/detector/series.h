/* What a detector remembers of its series: the latest points, its noise and its daily swing. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum {
    SERIES_POINTS = 56,
    SERIES_LEARNING_POINTS = 20,
    SERIES_LONGEST_SPAN = 26, /* the most points that the newer side of a step is asked to have */
    SERIES_DAY_SECONDS = 86400,
};

/* Values are cut to this, so that their squares fit a float. */
#define SERIES_LARGEST 1e18

/* Mean squares of the differences between points, without spikes. */
struct scatter {
    float near; /* of neighbours */
    float far;  /* of points a few apart */
};

/* A plain value that starts as {0}. Points are indexed by age: 0 is the latest. */
struct series {
    float values[SERIES_POINTS];
    float errors[SERIES_POINTS];
    uint32_t times[SERIES_POINTS]; /* the low bits */
    int64_t time;                  /* of the latest point */
    uint32_t seen;
    uint32_t level_points; /* how many of the points came after the last step */
    uint32_t watched_seconds;
    uint32_t scatter_points; /* how many `scatter` rests on */
    struct scatter scatter;
    float low, high; /* the range that the level has lately drifted in */
    float burst;     /* the length in points of recent excursions that ended by themselves */
};

/* First-order autoregressive noise. */
struct noise {
    double deviation;
    double correlation; /* of neighbours */
    double points;      /* how many the estimate rests on */
};

void series_add(struct series *series, int64_t time, double value, double error);
int64_t series_time(const struct series *series, unsigned age);

/* Of `count` points, at least one, from `age` back. */
double series_median(const struct series *series, unsigned age, unsigned count);

/* The median distance of those points from `level`. */
double series_spread(const struct series *series, unsigned age, unsigned count, double level);

/* The noise, leaving out a step whose newer side has `split` points. */
struct noise series_noise(const struct series *series, unsigned split);

/* The amplitude of the smooth daily cycle that the series may have. */
double series_swing(const struct series *series, double deviation);

/* Learns from the latest point. Bursts less than `least` from `usual` do not count. */
void series_learn(struct series *series, double usual, double least, bool is_calm);

/* The level ramped to `level`, which widens the swing. Returns whether it had swung about there. */
bool series_ramp(struct series *series, unsigned points, double level);

/* The level moved, and only the latest `points` are at the new one. */
void series_restart(struct series *series, unsigned points, double before, double after);
