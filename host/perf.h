/* Opening perf events, and explaining why the kernel refused one. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "host/cpus.h"

/* What to count: an event's name once it has been looked up for one PMU. */
struct perf_code {
    uint32_t type;
    uint64_t config;
    uint64_t config1;
    uint64_t config2;
    bool exclude_user;
    bool exclude_kernel;
    bool exclude_hv;
    bool exclude_guest;
    bool exclude_host;
};

/* A code and the CPUs on which it means that event. A hybrid CPU has one per core type. */
struct perf_target {
    struct perf_code code;
    struct cpu_set cpus; /* may hold CPUs that are offline */
};

bool perf_code_equal(const struct perf_code *left, const struct perf_code *right);

/* An attribute block for `code`, with everything else zero. */
struct perf_event_attr perf_attr_for(const struct perf_code *code);

/* The same for an event whose records carry CLOCK_MONOTONIC. A group or a ring has one clock. */
struct perf_event_attr perf_attr_timed(struct perf_code code, uint64_t sample_type);

static inline struct perf_code perf_software(uint64_t config)
{
    return (struct perf_code){.type = PERF_TYPE_SOFTWARE, .config = config};
}

/* Whether it counts nanoseconds. */
static inline bool perf_code_is_clock(const struct perf_code *code)
{
    return code->type == PERF_TYPE_SOFTWARE &&
           (code->config == PERF_COUNT_SW_CPU_CLOCK || code->config == PERF_COUNT_SW_TASK_CLOCK);
}

/*
 * Events that fire together can be given each other's time, so another tool's clock can turn up in
 * our records. A time that is this far ahead is such a one, and must not hold up its ring.
 */
#define PERF_FOREIGN_CLOCK_NS (2 * NS_PER_SEC)

/* Throttling ends with the next tick. Any longer, and the CPU was idle or the thread asleep. */
#define PERF_LONGEST_THROTTLE_NS (10 * NS_PER_MS)

/* A close-on-exec descriptor, or a negative errno. `pid` and `group_fd` may be -1. */
int perf_open(struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd);

static inline bool perf_is_denied(int status)
{
    return status == -EACCES || status == -EPERM;
}

/* Puts the cause of a failed CPU-wide perf_open() and its remedy in `err`. Returns `status`. */
int perf_explain(int status, struct error *err);
