/*
 * When the probes are to be on. A hit costs the JVM a trap whether or not we keep its sample, so
 * the only way to bound the cost is to switch them off for a while. It reads no clock.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum probe_kind {
    PROBE_NEW_TLAB,     /* the object that made a thread take a new allocation buffer */
    PROBE_OUTSIDE_TLAB, /* an object that was too large for the buffer */
    PROBE_KINDS,
};

struct hits {
    uint64_t of_kind[PROBE_KINDS];
    uint64_t unseen; /* those that had no room, and other costs in terms of hits */
};

struct pace {
    double hits_per_second;
    double credit; /* in hits */
    int64_t last_ns;
    int64_t counted_from_ns;
    uint64_t outside_hits; /* since then */
    bool is_paused[PROBE_KINDS];
    int64_t resumed_ns;
    int64_t paused_ns;
    double stretch; /* the last pause and the run before it, over that run; 1 without pauses */
};

struct pace pace_start(uint64_t hits_per_second, int64_t now_ns);

/*
 * Pays for the hits since the last call, and pauses if they were too many. While objects outside
 * the buffers are few their probe stays on, so that no rare giant is missed.
 */
void pace_charge(struct pace *pace, struct hits hits, int64_t now_ns);

/* Ends a pause that has lasted long enough, which is a quarter of a second at most. */
void pace_resume(struct pace *pace, int64_t now_ns);
