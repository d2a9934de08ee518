/*
 * The bytes that one thread's samples stand for. Their own sizes give the shares, and the JVM's
 * count for the thread gives the sum: a buffer may be dropped half empty, and a probe may have been
 * off. Scaling by time alone would come out low, as probes slow a thread that keeps hitting them.
 * An object outside the buffers keeps its size unless its own probe was off. It starts as {0}.
 */
#pragma once

#include "profiler/alloc/pace.h"

/* What may have been missed, for all threads. */
struct gaps {
    uint64_t serial[PROBE_KINDS]; /* it changes whenever hits of the kind may have gone unseen */
    double stretch;               /* what to scale by for want of a count */
};

void gaps_note(struct gaps *gaps, const bool has_gap[PROBE_KINDS]);

struct weighing {
    uint64_t seen_bytes[PROBE_KINDS]; /* of the samples that are yet to be settled */
    double scale[PROBE_KINDS];        /* for those that were settled last */
    uint64_t gap_serial[PROBE_KINDS];
    bool has_count;
    uint64_t count_bytes;
    uint64_t charged_bytes; /* the count that the samples so far account for */
    int64_t settled_ns;
};

/* Sets the scales. `count_bytes` is all that the thread has allocated, or negative if unknown. */
void weighing_settle(struct weighing *weighing, const struct gaps *gaps, int64_t count_bytes,
                     int64_t now_ns);
