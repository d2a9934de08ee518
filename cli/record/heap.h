/* What `record --event alloc` adds to a take: its options, and what the user is told. */
#pragma once

#include "cli/record/order.h"
#include "profiler/alloc/allocations.h"
#include "profiler/options.h"

bool order_is_alloc(const struct order *order);

/* The options are for a sampler that only tells of processes and their mappings. */
int heap_options_fill(const struct order *order, struct profiler_options *options,
                      struct error *err);

/* Probes the JVMs that are there at first. It fails if there is none, and none is to be expected.
 */
int heap_start(struct allocations *allocations, const struct order *order, struct error *err);

/* Probes those that have come since, and warns of any that it cannot. */
void heap_follow(struct allocations *allocations);

/* -ENODATA if no JVM was ever probed. It warns if the shares are not to be trusted. */
int heap_check(const struct allocations *allocations, const struct order *order, struct error *err);
