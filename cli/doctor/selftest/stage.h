/* Where a load runs: one CPU, and memory near it that the caches cannot hold. */
#pragma once

#include "base/cleanup.h"
#include "host/node.h"

enum {
    LINE_BYTES = 64
};

/* Starts as {0}. */
struct stage {
    int cpu;
    int other_cpu;    /* -1 if we may use only one */
    uint64_t *memory; /* NULL until stage_add_memory() */
    size_t memory_bytes;
    bool may_fit_caches; /* memory was short */
    uint64_t seed;       /* carries a load's sequence from step to step */
};

/* The CPUs that are online, not excluded and open to this thread. Ask before pinning it. */
int stage_find_cpus(const struct node *node, struct cpu_set *out, struct error *err);

/* Pins the thread to one of `cpus` in `socket`. -ENODEV if it has none there. */
int stage_enter(struct stage *stage, const struct node *node, const struct cpu_set *cpus,
                int socket);

/* A power of two bytes, all touched. Does nothing if the stage has them. */
int stage_add_memory(struct stage *stage, const struct node *node, struct error *err);

void stage_deinit(struct stage *stage);
DEFINE_VALUE_CLEANUP(stage_deinit, struct stage)

/* Lets the calling thread run on just this CPU, or these. */
int thread_pin(int cpu);
int thread_confine(const struct cpu_set *cpus);
