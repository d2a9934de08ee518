/*
 * Wall-clock samples of some processes' threads, which are never stopped, signalled or traced.
 *
 * The scheduler's own sums say how long each thread has run and waited for a CPU, and the rest of
 * its time it was blocked. A look at a blocked thread charges that rest to the stack found there.
 * Running threads' stacks come from the owner's CPU samples. So the weights add up to the threads'
 * time, however seldom each is looked at. model/waits.h has the states. One thread at a time.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "profiler/stream.h"

enum {
    WALL_MAX_FREQUENCY_HZ = 1000,
    WALL_MAX_PROCESSES = 1 << 14,
    WALL_MAX_THREADS = 1 << 16,
};

/* What the owner's CPU samples are. */
enum wall_cpu_samples {
    WALL_CPU_TIME,      /* their weights are nanoseconds */
    WALL_CPU_USER_TIME, /* the same, but none is taken in the kernel */
    WALL_CPU_OTHER,     /* of another event, so only their stacks are used */
};

struct wall_options {
    uint64_t frequency_hz;   /* ticks a second */
    size_t threads_per_tick; /* more threads than this take turns */
    size_t stack_bytes;      /* 0 gives leaf frames alone */
    size_t cache_bytes;      /* for the stacks of threads that stay blocked, about 5K each */
    enum wall_cpu_samples cpu_samples;

    /* Gets RECORD_SAMPLEs with a state as their topping, in order of time. */
    record_fn *deliver;
    /*
     * Called within a tick, before samples of that time are delivered. It is to drain the owner's
     * rings that far, so that mappings are current, and may call all below but the two that tick.
     */
    void (*catch_up)(int64_t until_ns, void *context);
    void *context;
};

struct wall;

int wall_create(const struct wall_options *options, struct wall **out, struct error *err);
void wall_destroy(struct wall *wall);
DEFINE_CLEANUP(wall_destroy, struct wall *)

/* Fails, with the cause and the remedy, if we may not see where that process waits. */
int wall_check_access(pid_t pid, struct error *err);

/* A process leaves the set by itself when it ends. */
void wall_add_process(struct wall *wall, pid_t pid);
void wall_set_processes(struct wall *wall, const pid_t *pids, size_t count);
bool wall_has_process(const struct wall *wall, pid_t pid);

/* Delivers a CPU sample as time spent running, and waiting for a CPU. The caller picks whose. */
void wall_take_cpu_sample(struct wall *wall, const struct record *sample);

/* In place of the options' two; neither may be 0. */
void wall_set_rate(struct wall *wall, uint64_t frequency_hz, size_t threads_per_tick);

/* When the next tick is due, on the monotonic clock. The intervals vary at random. */
int64_t wall_due_ns(const struct wall *wall);

/* Looks at the next threads, if a tick is due. A hung process delays it once, by half a second. */
void wall_tick(struct wall *wall);

/*
 * Looks at every thread, and delivers its time up to `end_ns`, which has just passed, with that as
 * the samples' time. It is for the end of a recording. Without it, time that a thread has not been
 * charged yet goes into the next window.
 */
void wall_settle(struct wall *wall, int64_t end_ns);

struct wall_counts {
    size_t threads;      /* in the last round of all threads */
    size_t most_threads; /* in any round */
    uint64_t ticks;
    uint64_t looks;
    uint64_t denied_looks; /* they gave a state but no stack, for want of permission */
    uint64_t hung_looks;   /* the same, because reading the process has hung */
    uint64_t dropped;      /* times that a process or a thread found no room */
};

/* Since the start. */
struct wall_counts wall_count(const struct wall *wall);
