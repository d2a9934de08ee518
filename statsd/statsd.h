/*
 * The statsd output. It formats each window at once and sends it from the event loop, after this
 * host's offset. No call waits for the network or for DNS. It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "model/json.h"
#include "model/window.h"
#include "statsd/options.h"

struct statsd;

/* A server that is down, or a name that does not resolve, is no error here. */
int statsd_create(struct event_base *loop, const struct statsd_options *options,
                  struct statsd **out, struct error *err);

/* Zeroes the hot frames and jobs, and goes on sending from the loop. No window may follow. */
void statsd_wind_up(struct statsd *statsd);

/* Winds up if need be, and waits for what is pending until half a second after that. */
void statsd_destroy(struct statsd *statsd);
DEFINE_CLEANUP(statsd_destroy, struct statsd *)

void statsd_publish(struct statsd *statsd, const struct window *window);

/* Lines and names that were given up so far, for lack of a server or of room. */
uint64_t statsd_dropped(const struct statsd *statsd);

/* {"state": "active", "starting" or "failed", "reason", "address", "lines_sent", ...} */
json_t *statsd_status(const struct statsd *statsd);

/*
 * For `doctor`: resolves the address and reaches for the server, sending no metric. Blocks for a
 * few seconds at most. `report` says what was found, or the cause and the remedy.
 */
int statsd_probe(const char *address, struct error *report);
