/*
 * The kernel's side of perf events, on CPUs that this machine does not have. An event is an
 * eventfd, so polling it is real. Reading or setting one costs a call on a real event of another
 * CPU. Rings are shared memory that fills, wakes and overflows as the kernel's do.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "host/perf.h"

enum {
    KERNEL_MAX_CPUS = 256,
    COUNT_EVERY_NS = 100, /* the pace of every event but the clocks */
};

/* Who is on a CPU, and when. */
struct scene {
    int cpu;
    int64_t time_ns;
    pid_t pid;
    pid_t tid;
    uint64_t cgroup_id;
};

/* Until this is called, perf events are real. */
int kernel_start(int cpu_count, struct error *err);

/* What the profiler has asked of the CPU, or NULL. */
const struct perf_event_attr *kernel_sampling(int cpu);

/* These write a record into the rings of the events that have asked for it. */
void kernel_sample(int cpu, const struct perf_event_header *record);
void kernel_side_band(int cpu, const struct perf_event_header *record);
void kernel_trace(const struct scene *scene, struct perf_code tracepoint, const void *fields,
                  size_t size);

/* The scene is that of the task which leaves the CPU. */
void kernel_switch(const struct scene *scene);

/* Reads the groups whose clocks have been hurried. */
void kernel_tick(const struct scene *scene);

enum reader {
    READER_PROFILER,
    READER_AGENT,
    READERS,
};

/* Whether one of its rings is readable. That ends once it has polled. */
bool kernel_has_woken(enum reader reader);
void kernel_note_polled(enum reader reader);

struct kernel_counts {
    uint64_t records;
    uint64_t lost_records;
    uint64_t ring_bytes;
};

struct kernel_counts kernel_count(void);
