/* Runs a command under a sampling event, and keeps all its records for replaying afterwards. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "profiler/mappings.h"

/* What a process had mapped, from one change to the next. */
struct space {
    pid_t pid;
    struct mappings mappings;
    bool is_sampled;
    struct Dwfl *peer; /* made and ended by peer.h */
    struct space *older;
};

struct captured {
    struct perf_event_header *header;
    int64_t time_ns;
    struct space *space; /* of a sample with user registers; else NULL */
};

struct capture {
    struct record_format format;
    struct captured *records; /* in order of time */
    size_t count;
    struct space *spaces; /* the newest */
    struct binaries binaries;
};

/* The command's output goes to standard error. It fails if the command does. */
int capture_run(struct capture *out, char **command, uint64_t rate_hz, uint32_t stack_bytes,
                struct error *err);
void capture_deinit(struct capture *capture);
