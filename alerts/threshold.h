/* A plain limit on a series, with persistence and hysteresis. A pure function of its points. */
#pragma once

#include "alerts/detector.h"

enum {
    THRESHOLD_DEFAULT_PERSISTENCE = 3
};

struct threshold_settings {
    bool is_upper; /* values above the limit are past it; else those below */
    double limit;
    unsigned persistence; /* points in a row that must be past it */
};

/* A plain value that starts as {0}. */
struct threshold {
    bool is_open;
    unsigned streak;    /* points in a row that are past the limit or, while it is open, back */
    struct shift shift; /* `before` is the limit, and `after` a mean of the latest points past it */
};

/*
 * DETECTOR_NOTHING, DETECTOR_OPENED or DETECTOR_RECOVERED. It recovers after `persistence` points
 * in a row, or 3 if that is fewer, that are back by 5% of the limit.
 */
enum detector_event threshold_feed(struct threshold *threshold,
                                   const struct threshold_settings *settings, struct point point);

/* Never DETECTOR_LEARNING. */
enum detector_state threshold_state(const struct threshold *threshold);
