/*
 * One sampling event and ring on each online CPU. A CPU outside the options' targets gets an event
 * that takes no samples, because a process can change its mappings there and then run elsewhere.
 * An excluded CPU gets nothing. One thread at a time.
 */
#pragma once

#include "base/cleanup.h"
#include "profiler/options.h"
#include "profiler/stream.h"

struct sampler;

/* Starts sampling. Fails, with the cause and the remedy, if no CPU can sample the event. */
int sampler_create(const struct profiler_options *options, struct sampler **out, struct error *err);
void sampler_destroy(struct sampler *sampler);
DEFINE_CLEANUP(sampler_destroy, struct sampler *)

/* Sleeps until a ring wants draining, `other_fd` is readable, or the deadline. */
void sampler_wait(struct sampler *sampler, int other_fd, int64_t deadline_ns);

/* Finds CPUs that have come online or back, and opens them. The next drain reports the gap. */
void sampler_check_cpus(struct sampler *sampler);

void sampler_drain(struct sampler *sampler, int64_t until_ns, record_fn *deliver, void *context);

/* The share of CPU time in which the event was running, over the checks since the last call. */
double sampler_take_coverage(struct sampler *sampler);

struct sampler_facts {
    int cpus; /* that take samples */
    size_t ring_bytes;
    bool has_build_ids;
    bool is_partial; /* what happens on the excluded CPUs leaves no records */
};

struct sampler_facts sampler_describe(const struct sampler *sampler);
