/* What `perfgauge record` writes: one compact, versioned file that any machine can read. */
#pragma once

#include "base/cleanup.h"
#include "model/profile.h"

#define RECORDING_MAX_BYTES (64 << 20)
#define RECORDING_VERSION 2

struct recording {
    char name[64];
    char host[256];
    char subject[256];  /* "solver -n 4", "pid 4242" or "job 7" */
    char ended_by[128]; /* such as "the command's exit" or "entry 100 of step" */
    int64_t start;      /* epoch seconds */
    double seconds;
    uint64_t frequency_hz; /* 0 if it was sampled by period */
    uint64_t period;
    uint64_t lost_samples;
    bool is_user_mode_only;  /* time in the kernel took no samples */
    struct profile *profile; /* owned; it has the event, and model/unnamed.h frames */
};

void recording_deinit(struct recording *recording);
DEFINE_VALUE_CLEANUP(recording_deinit, struct recording)

/* Whether the bytes begin as a recording does, of any version, however early they end. */
bool recording_is_one(const void *bytes, size_t size);

/* Runs mean something on their own node only, so all samples come back as RUN_UNATTRIBUTED. */
int recording_encode(const struct recording *recording, struct buffer *out);

/* It trusts nothing. -EPROTO for a newer version, and -EBADMSG for a cut or damaged file. */
int recording_decode(const void *bytes, size_t size, struct recording *out, struct error *err);
