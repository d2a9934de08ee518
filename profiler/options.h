/* What the profiler is asked to sample: a plain value that can be copied between processes. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "host/mounts.h"
#include "host/perf.h"

enum {
    PROFILER_MAX_TARGETS = 4,
    PROFILER_MAX_SHUNNED = 64,             /* processes whose memory has hung a profiler */
    PROFILER_MAX_STACK_BYTES = 65528,      /* the kernel's limit */
    PROFILER_LARGE_RING_BYTES = 512 << 10, /* of each CPU, with stack copies or at a high rate */
};

struct profiler_options {
    char event[256];                                  /* as the config spells it, for messages */
    struct perf_target targets[PROFILER_MAX_TARGETS]; /* on disjoint CPUs; online ones are used */
    size_t target_count;
    struct cpu_set excluded;       /* get no event at all, even if a target has them */
    uint64_t frequency_hz;         /* samples a second on each CPU, if `period` is 0 */
    uint64_t period;               /* events between samples */
    uint64_t stack_bytes;          /* copied from the top of the stack; 0 gives leaf frames alone */
    uint64_t java_stack_bytes;     /* in its place while JVMs need more; or 0 */
    uint64_t threads_per_tick;     /* unless it is 0, the profile is a wall-clock one */
    char procfs[MOUNT_PATH_BYTES]; /* has the kernel's symbols */
};

/* Samples a second on a busy CPU; 0 if only the load decides. */
uint64_t profiler_options_rate_hz(const struct profiler_options *options);

/* The options for that share of the samples, as nearly as whole numbers allow. */
struct profiler_options profiler_options_slowed(struct profiler_options options, double pace);
