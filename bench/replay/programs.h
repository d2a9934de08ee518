/* Real programs, run once under a real sampling event. Replayed processes reuse their records. */
#pragma once

#include "bench/unwind/capture.h"

enum {
    PROGRAMS = 6,
    PROGRAM_MAX_MAPS = 64,
};

struct model_sample {
    const struct perf_event_header *header;
    struct record record;
};

struct program {
    struct capture capture;
    const struct perf_event_header *maps[PROGRAM_MAX_MAPS]; /* from its exec on */
    size_t map_count;
    struct model_sample *samples;
    size_t sample_count;
};

/* Fills in PROGRAMS of them, which last until the process ends. */
int programs_capture(struct program *programs, uint32_t stack_bytes, struct error *err);
