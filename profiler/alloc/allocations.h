/*
 * Samples of what HotSpot JVMs allocate on their heaps, weighted in bytes and topped with the
 * class.
 *
 * A thread allocates from a buffer of its own (a TLAB), and calls into the JVM only for a new one
 * or for an object that is too large. Both paths end in a function that tells the flight recorder,
 * and that is called even while there is none. We sample its entries. The object that overflows a
 * buffer stands for all that was in it, which picks each object in proportion to its size.
 *
 * One thread at a time. A round is wait, collect, then deliver and apply in order of time.
 */
#pragma once

#include "base/error.h"
#include "profiler/stream.h"

struct allocations;

/* `samples_per_second` is a limit, for all JVMs together. */
int allocations_create(uint64_t samples_per_second, uint64_t stack_bytes, struct allocations **out,
                       struct error *err);
void allocations_destroy(struct allocations *allocations);

/* The next allocations_arm() is to see whether this process is a JVM. */
void allocations_add_process(struct allocations *allocations, pid_t pid);

/* Follows a process's new mappings, exec or exit. */
void allocations_apply(struct allocations *allocations, const struct record *record);

/* Probes the JVMs that have become due. It tries all, and returns the first failure. */
int allocations_arm(struct allocations *allocations, struct error *err);

/* How many JVMs have been probed so far. */
size_t allocations_jvm_count(const struct allocations *allocations);

/* Of the bytes that the samples weigh, the share that was allocated while the probes were on. */
double allocations_seen_share(const struct allocations *allocations);

/* Sleeps until there is work, `other_fd` is readable, or the deadline. */
void allocations_wait(struct allocations *allocations, int other_fd, int64_t deadline_ns);

/* Weighs the samples that have come, and pauses the probes if they are too many. */
void allocations_collect(struct allocations *allocations);

/* `until_ns` must lie before the last allocations_collect(). Only samples are delivered. */
void allocations_deliver(struct allocations *allocations, int64_t until_ns, record_fn *deliver,
                         void *context);
