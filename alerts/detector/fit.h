/*
 * Measures a step by generalised least squares, against correlated noise, the points' own errors
 * and a smooth daily cycle of unknown shape. A fit lives on the stack for one decision.
 */
#pragma once

#include "alerts/detector/series.h"

struct fit {
    unsigned count;
    unsigned ages[SERIES_POINTS];                /* of the points used, rising */
    double factor[SERIES_POINTS][SERIES_POINTS]; /* Cholesky's, of their covariance */
    double values[SERIES_POINTS];                /* whitened */
    double ones[SERIES_POINTS];                  /* a constant, whitened */
};

struct estimate {
    double height;
    double error;
};

/* The caller has set `count` and `ages`. The noise's deviation is above 0. */
void fit_prepare(struct fit *fit, const struct series *series, struct noise noise);

/* The step whose newer side is the points younger than `split`. */
struct estimate fit_step(const struct fit *fit, unsigned split);
