/*
 * The health metrics that gmond collects through handlers. A handler cannot say "no value", so
 * these are the ones that have a true number whatever becomes of the agent.
 *
 * A plain value with no clock of its own: it starts as vitals_at_start() and is told what happens.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/window.h"

enum vital {
    VITAL_UP,
    VITAL_AGE_SEC,
    VITAL_CPU_PCT,
    VITAL_RSS_BYTES,
    VITAL_LOST_PCT,
    VITAL_COVERAGE_PCT,
    VITAL_DROPPED,
    VITAL_COUNT,
};

struct vitals {
    double numbers[VITAL_COUNT];
    int64_t window_end_ns; /* of the last window; before the first, when the module started */
    bool has_failed;       /* a hello no longer proves that the agent is up: it takes a window */
};

/* The vital with this name in the catalogue, or -ENOENT. */
int vital_find(const char *name);

/* The printf format of its number. */
const char *vital_format(enum vital vital);

struct vitals vitals_at_start(int64_t now_ns);
void vitals_note_hello(struct vitals *vitals, double cpu_pct, double rss_bytes);
void vitals_note_window(struct vitals *vitals, const struct window *window, int64_t end_ns);

/* The agent is still there but sends no windows. */
void vitals_note_silence(struct vitals *vitals);
void vitals_note_loss(struct vitals *vitals);

double vitals_read(const struct vitals *vitals, enum vital vital, int64_t now_ns);
