/*
 * Finds lasting shifts in one series, a point at a time and in constant memory. It is a pure
 * function of its settings and its points. docs/detector.md has the method.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "alerts/detector/habits.h"
#include "alerts/detector/series.h"
#include "base/buffer.h"
#include "base/cursor.h"

enum direction {
    DIRECTION_UP = 1,
    DIRECTION_DOWN = 2,
    DIRECTION_BOTH = DIRECTION_UP | DIRECTION_DOWN,
};

struct detector_settings {
    enum direction direction; /* which way is a finding; a shift the other way is just followed */
    double min_effect;        /* as a share of the usual level: 0.05 is 5% */
    double min_change;        /* in the series' own units; a shift must reach both */
    double minor_effect;      /* a shift that is surely a smaller share must last longer */
    double habit_effect;      /* a step of this share or more is excused if it comes daily */
    unsigned persistence;     /* points that a shift must last */
    unsigned accept_after;    /* points after which an open shift is the usual level; 0 at once */
};

/* The one set of defaults: both directions, accepted at once. */
struct detector_settings detector_defaults(void);

/* A gap, an idle window or one of low coverage is simply not fed. */
struct point {
    int64_t time; /* epoch seconds */
    double value; /* finite */
    double error; /* its standard error where that is known, as for a share of samples; else 0 */
};

struct shift {
    int64_t time; /* of the first point at the new level */
    int64_t detected_at;
    double before;
    double after;
};

enum detector_state {
    DETECTOR_LEARNING, /* too little data to tell */
    DETECTOR_STEADY,
    DETECTOR_SUSPECTING, /* the latest points are off, but have not lasted */
    DETECTOR_SHIFTED,    /* a shift is open */
};

enum detector_event {
    DETECTOR_NOTHING,
    DETECTOR_OPENED, /* with `accept_after` 0 it is accepted too, and no more is said of it */
    DETECTOR_RECOVERED,
    DETECTOR_ACCEPTED,
    DETECTOR_FOLLOWED, /* the usual level moved the harmless way, or back from a brief level */
};

enum detector_phase {
    PHASE_USUAL,
    PHASE_HELD, /* a shift is not reported yet: it is too young, or usual at this time of day */
    PHASE_OPEN,
    PHASE_TURNED, /* an open shift has just overshot into one the other way */
};

/* A plain value that starts as {0}. Its fields are private. */
struct detector {
    struct series series;
    struct habits habits;
    struct shift shift;
    enum detector_phase phase;
    uint32_t points; /* since the latest step of the shift */
    int64_t excused_until;
    double height; /* the sum of the shift's steps, which leaves out drift */
    bool is_minor;
    bool is_suspecting;
};

enum detector_event detector_feed(struct detector *detector,
                                  const struct detector_settings *settings, struct point point);

enum detector_state detector_state(const struct detector *detector);

/* The open shift, with `after` kept current; or the one that the latest event was about. */
struct shift detector_shift(const struct detector *detector);

/* The level that it expects now. Not while it is learning. */
double detector_usual(const struct detector *detector);

/* Takes the open shift's level for the usual one. */
void detector_accept(struct detector *detector);

/* Moves all its times, for a clock that was set back by so much: under 2^40 seconds. */
void detector_set_back(struct detector *detector, int64_t seconds);

/* A portable byte form, with no version of its own. Decoding trusts nothing: 0 or -EBADMSG. */
void detector_encode(const struct detector *detector, struct buffer *out);
int detector_decode(struct cursor *in, struct detector *out);
