/*
 * The inside of an engine, for its own files alone. intake.c turns a sample into places, rounds.c
 * names those, and batch.c counts the samples.
 */
#pragma once

#include "profiler/batch.h"
#include "profiler/copies.h"
#include "profiler/jvm/jvms.h"
#include "profiler/processes.h"
#include "profiler/symbols/jit.h"
#include "profiler/symbols/kernel.h"
#include "profiler/unwind/unwinder.h"

/* How long the rings are left to fill while files are read. */
#define BATCH_PATIENCE_NS (300 * NS_PER_MS)

struct engine {
    struct binaries binaries;
    struct processes *processes;
    struct kernel_names *kernel;
    struct readers readers;
    struct unwinder *unwinder;
    int64_t walk_deadline_ns; /* 0 until the first walk since files were let go */
    struct copies copies;
    pid_t own_pids[2]; /* ours and the agent's */
    struct jvms jvms;
    struct jit_names *jit;
    struct map jit_pids;     /* of those with JIT places to be named */
    uint64_t dropped_before; /* by the unwinder and the JIT names, until this window */
    bool is_partial;
    bool keeps_unnamed;
    int64_t start_ns;
    int64_t counted_ns;      /* the samples until then have been asked about */
    int64_t newest_began_ns; /* of the processes that have been sampled */
    uint64_t lost_samples;
    struct batch batch;
};

/* Adds a sample to the batch, which must have room. */
void intake_sample(struct engine *engine, const struct record *record);

/* What becomes of places that need a file which was read only lately. */
enum haste {
    HASTE_NONE,    /* they wait */
    HASTE_PEEK,    /* the file is read if that is cheap; else they wait */
    HASTE_CROWDED, /* the file is read if it is worth it; else they wait */
    HASTE_FINAL,   /* the file is read if it is worth it, and none waits */
};

/* Names the places, but for those that wait. Nothing is read after the deadline. */
void round_run(struct engine *engine, enum haste haste, int64_t deadline_ns);

/* These name places whose addresses are about to mean something else. Pid 0 is every process. */
void round_name_kernel(struct engine *engine);
void round_end_jit(struct engine *engine, pid_t pid, bool has_exited);
