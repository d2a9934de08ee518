/* One CPU's sampling event, with its ring. One thread at a time. */
#pragma once

#include "base/cleanup.h"
#include "profiler/options.h"
#include "profiler/stream.h"

/* What a kernel may lack, newest first. Each refusal takes one away. */
enum features {
    FEATURES_BUILD_IDS,      /* Linux 5.12 */
    FEATURES_KERNEL_SYMBOLS, /* Linux 5.1 */
    FEATURES_BASIC,
};

struct cpu_event_order {
    const struct profiler_options *options;
    const struct perf_code *code; /* NULL for an event that takes no samples */
    size_t ring_bytes;
    enum features best_features;
    bool only_holds_ring; /* for followers.h */
    int cpu;
};

struct cpu_event {
    int fd;
    bool is_sampling;
    bool was_offline; /* for its owner to set; such an event stays off when its CPU returns */
    struct perf_event_attr attr;
    struct lane lane;
    uint64_t enabled_ns;
    uint64_t running_ns;
    int64_t checked_ns;
};

/* -ENOBUFS if the ring does not fit under the limit on locked memory. */
int cpu_event_create(const struct cpu_event_order *order, struct cpu_event **out);
void cpu_event_destroy(struct cpu_event *event);
DEFINE_CLEANUP(cpu_event_destroy, struct cpu_event *)

/* Whether it has made records since the last drain. */
bool cpu_event_has_news(const struct cpu_event *event);

/*
 * Whether it is still on. Adds the time that it has sampled since the last check to `sampled_ns`.
 * This interrupts its CPU.
 */
bool cpu_event_check(struct cpu_event *event, double *sampled_ns);
