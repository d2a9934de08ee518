/*
 * The Prometheus output: one page for each window, served over HTTP, written for node_exporter, or
 * both. No call waits for a client, and only ending a textfile waits for the disk, half a second at
 * most. It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "model/json.h"
#include "model/window.h"
#include "prometheus/options.h"

struct prometheus;

/* A port that is taken, or a folder that cannot be written, is no error here. */
int prometheus_create(struct event_base *loop, const struct prometheus_options *options,
                      struct prometheus **out, struct error *err);

/* Leaves a textfile that says that the agent is down, and has no measurements. */
void prometheus_destroy(struct prometheus *prometheus);
DEFINE_CLEANUP(prometheus_destroy, struct prometheus *)

/*
 * For a reload, in place of destroying and creating: the counters, the last window and an unchanged
 * port are kept, and a textfile that is no longer wanted is removed. Options that turn everything
 * off will do. After an error nothing has changed.
 */
int prometheus_configure(struct prometheus *prometheus, const struct prometheus_options *options,
                         struct error *err);

/* The catalogue may differ from one window to the next. */
void prometheus_publish(struct prometheus *prometheus, const struct window *window);

/* Pages that could not be made or written so far. It never goes down. */
uint64_t prometheus_dropped(const struct prometheus *prometheus);

/* {"state": "active", "starting", "failed" or "disabled", "reason", "listen", ...}. Takes NULL. */
json_t *prometheus_status(const struct prometheus *prometheus);

/* For `doctor`, while no agent runs: whether the port and the folder can be had. It may block. */
int prometheus_probe(const struct prometheus_options *options, struct error *err);
