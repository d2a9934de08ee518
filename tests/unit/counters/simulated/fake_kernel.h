/*
 * A kernel in virtual time, linked in place of host/counter_group.c, host/clock.c and
 * host/rotation.c.
 *
 * Each CPU has a few counters, which pinned users take first. Our groups share the rest evenly if
 * they do not all fit. Event `config` counts (config + 1) * (cpu + 1) a microsecond while it runs.
 */
#pragma once

#include "counters/counters.h"

enum {
    FAKE_MAX_CPUS = 512,
    FAKE_BOX_TYPE = 20, /* an uncore PMU, with counters of its own */
    FAKE_BOX_COUNTERS = 4,
};

struct fake_cpu {
    bool is_offline;
    int pinned;       /* counters that others hold */
    int task_rival;   /* counters that a task wants; it gets only what we leave */
    int refusal;      /* the errno of opening a hardware event, or 0 */
    uint64_t jump;    /* added to the next read, as when a tool has overwritten the register */
    int64_t rival_ns; /* for how long that task's events ran */
    int calls;        /* opens, reads and switches, each of which would interrupt the CPU */
};

struct fake_kernel {
    int counters;
    bool hides_timers;
    uint64_t silent_config; /* opens and runs, but never counts */
    struct fake_cpu cpus[FAKE_MAX_CPUS];
    uint64_t ceiling; /* at which a counter sticks until it is reopened */
    int descriptors;
};

extern struct fake_kernel fake;

/* Counters on the synthetic tree in ./sys. `text` is the body of a `counters` section. */
struct rig {
    cfg_t *config;
    struct node *node;
    struct catalogue *catalogue;
    struct plan *plan;
    struct counters *counters;
    struct window *window; /* the last one */
    int64_t share_due_ns;
};

void fake_tree_write(int cpu_count);
void rig_start(struct rig *rig, const char *text, const char *excluded, bool should_share);
void rig_stop(struct rig *rig);

/* Lets time pass unseen. */
void fake_time_pass(int64_t duration_ns);

/* Lets time pass, with a tick each second. */
void rig_run(struct rig *rig, int seconds);

/* Runs for `seconds` and closes a window of 60. */
void rig_window(struct rig *rig, int seconds);

/* As the kernel does it: the CPU's descriptors die for good. */
void fake_set_online(int cpu, bool is_online, int cpu_count);
