/*
 * The records of many CPUs' rings as one stream in order of time, so that no sample comes before
 * the mapping that it lies in. Where records went missing, RECORD_GAP stands at the start of the
 * loss, not at its end where the kernel reports it.
 */
#pragma once

#include "host/ring.h"
#include "profiler/record.h"

typedef void record_fn(const struct record *record, void *context);

/* One ring, and how far it has been read. It starts as zeros but for `ring` and `format`. */
struct lane {
    struct ring ring;
    struct record_format format;
    uint64_t sample_gap_ns; /* the usual time between samples, or 0 if there is none */
    uint64_t released;      /* the ring's position when its room was last given back */
    int64_t last_ns;        /* of the record that was delivered last */
    int64_t next_ns;
    int64_t foreign_ns; /* a time after this is from another tool's clock */
    int64_t throttled_ns;
    bool may_have_lost;   /* it was seen full, and no gap has been reported for that */
    bool is_gap_reported; /* ahead of the kernel's own record of it */
};

/*
 * Delivers the records up to `until_ns`, which must not lie in the future. It reorders `lanes`.
 * `scratch` is as for ring_peek(). Throttling comes out as RECORD_LOST_SAMPLES.
 */
void stream_drain(struct lane **lanes, size_t count, int64_t until_ns, void *scratch,
                  record_fn *deliver, void *context);
