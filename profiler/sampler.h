/*
 * One sampling event and ring on each online CPU. A CPU outside the options' targets gets an event
 * that takes no samples, because a process can change its mappings there and then run elsewhere.
 * An excluded CPU gets nothing. For a recording, the events can follow one process instead of
 * taking all that runs on their CPU. One thread at a time.
 */
#pragma once

#include "base/cleanup.h"
#include "profiler/options.h"
#include "profiler/stream.h"

struct sampler;

/* Starts sampling. Fails, with the cause and the remedy, if no CPU can sample the event. */
int sampler_create(const struct profiler_options *options, struct sampler **out, struct error *err);

struct sampler_scope {
    bool wants_large_rings; /* as large as the limit on locked memory allows, within reason */
    pid_t pid;              /* 0 for all; else it, its threads and offspring, present and future */
    bool awaits_exec;       /* of that process, before anything is sampled */
};

/* Following a process takes no privilege if the event leaves out the kernel. */
int sampler_create_for(const struct profiler_options *options, struct sampler_scope scope,
                       struct sampler **out, struct error *err);

void sampler_destroy(struct sampler *sampler);
DEFINE_CLEANUP(sampler_destroy, struct sampler *)

/* Sleeps until a ring wants draining, `other_fd` is readable, or the deadline. */
void sampler_wait(struct sampler *sampler, int other_fd, int64_t deadline_ns);

/*
 * Finds CPUs that have come online or back, and opens them. The next drain reports the gap. One
 * that has made records since the last drain is left in peace until a later call.
 */
void sampler_check_cpus(struct sampler *sampler);

void sampler_drain(struct sampler *sampler, int64_t until_ns, record_fn *deliver, void *context);

/*
 * Changes to copies of the options' `java_stack_bytes` or back, but of `most_bytes` at most, with
 * no gap in the records. If it does change, it delivers those up to now. A sampler that follows a
 * process stays as it is, and so does one whose options have no second size.
 */
void sampler_fit_copies(struct sampler **sampler, bool for_java, uint64_t most_bytes,
                        record_fn *deliver, void *context);

/*
 * Changes to the frequency or period of `rate` in the same way. False if there is no room for two
 * sets of rings, and then nothing has changed.
 */
bool sampler_set_rate(struct sampler **sampler, const struct profiler_options *rate,
                      record_fn *deliver, void *context);

/* Checks every CPU. The share of CPU time since the last call in which the event was running. */
double sampler_take_coverage(struct sampler *sampler);

struct sampler_facts {
    int cpus; /* that take samples */
    size_t ring_bytes;
    uint64_t copy_bytes;
    bool has_build_ids;
    bool is_partial; /* what happens on the excluded CPUs leaves no records */
};

struct sampler_facts sampler_describe(const struct sampler *sampler);
