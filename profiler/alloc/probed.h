/* The JVMs that are probed, as their processes come and go. One thread at a time. */
#pragma once

#include "profiler/alloc/probes.h"
#include "profiler/jvm/hotspot.h"
#include "profiler/sites.h"

struct probed_jvm {
    uint64_t library; /* where libjvm.so begins; 0 until it has been found */
    int64_t armed_ns; /* 0 while it is due */
    struct breakpoints breakpoints;
    struct hotspot *hotspot; /* NULL until it has started */
    bool is_unreadable;
};

struct probed_jvms {
    struct map by_pid; /* struct probed_jvm */
    struct site_finder finders[PROBE_KINDS];
    struct hotspots *hotspots;
    bool is_any_due;
    size_t ever_count;
};

int probed_jvms_init(struct probed_jvms *jvms);
void probed_jvms_deinit(struct probed_jvms *jvms);

/* These three are as in allocations.h. */
void probed_jvms_add(struct probed_jvms *jvms, pid_t pid);
void probed_jvms_apply(struct probed_jvms *jvms, const struct record *record);
int probed_jvms_arm(struct probed_jvms *jvms, struct probes *probes, struct error *err);

void probed_jvms_pause(struct probed_jvms *jvms, const bool is_paused[PROBE_KINDS]);

/* NULL if the JVM cannot be read, or not yet. */
struct hotspot *probed_jvms_read(struct probed_jvms *jvms, pid_t pid);
