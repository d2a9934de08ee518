/* Decides whether a series' latest points are a step away from those before them. */
#pragma once

#include "alerts/detector/series.h"

struct step {
    unsigned points; /* on its newer side */
    double before;
    double after;
    double height;     /* without what drift adds to `after - before` */
    double error;      /* of `height` */
    bool is_gradual;   /* it is a stretch of a ramp */
    bool is_turbulent; /* the newer points scatter far more than is usual */
};

enum step_verdict {
    STEP_NONE,
    STEP_POSSIBLE,
    STEP_FOUND
};

/* The level before the latest `span` points, or of all if there are few. */
double step_baseline(const struct series *series, unsigned span);

/* Whether nearly all of the latest `count` points, and the last, are nearer `to` than `from`. */
bool step_holds(const struct series *series, unsigned count, double from, double to);

/*
 * A ragged change between a quiet level and a noisy one is dated by the quiet one: when the series
 * left it, or had settled on it. Given the points since the change's middle, returns those since
 * then.
 */
unsigned step_onset(const struct series *series, unsigned points, double before, double after);

/* Looks for a step of `least` or more that has lasted `span` points. */
enum step_verdict step_find(const struct series *series, unsigned span, double least,
                            struct step *out);
