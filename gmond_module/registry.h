/*
 * Tells gmond what metrics there are. Only during init.
 *
 * gmond sends whatever a handler returns and never lets it expire, so only the vitals are real
 * handler metrics. The others get the type "unknown": gmond lists them and accepts them in a
 * collection group, but sends nothing, which leaves the publisher as their only source.
 */
#pragma once

#include <gm_metric.h>

#include "model/metric.h"

/* The table for metrics_info, in `pool`. It starts with the vitals, in the order of their enum. */
Ganglia_25metric *registry_build(apr_pool_t *pool, const struct catalogue *health,
                                 const struct catalogue *catalogue);

/* Fits the collection groups in gmond's parsed config to that table. */
void registry_fit_groups(cfg_t *gmond_config, const Ganglia_25metric *table,
                         const struct catalogue *health);

/* The shortest time_threshold of the groups that name a metric of the table, and 60 at most. */
int registry_resend_sec(cfg_t *gmond_config, const Ganglia_25metric *table);
