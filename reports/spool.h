/*
 * Writes each window's stacks to a folder, on a thread of its own. Nothing that becomes of the
 * folder makes the loop wait. Every call is on the loop's thread, which alone retains and releases
 * windows. docs/spool.md has the rest.
 */
#pragma once

#include <event2/event.h>

#include "model/json.h"
#include "reports/spool_options.h"

enum {
    SPOOL_QUEUE_WINDOWS = 16,
    SPOOL_QUEUE_BYTES = 16 << 20,
};

struct spool;

/* Trouble with the folder is no failure here: it is logged, and shows in the status. */
int spool_create(struct event_base *loop, const struct spool_options *options, struct spool **out,
                 struct error *err);

/* The queue goes on being written from the loop. No window may follow. */
void spool_wind_up(struct spool *spool);

/*
 * Winds up if need be, and waits for the queue until half a second after that. A thread that still
 * hangs is left behind with what it holds.
 */
void spool_destroy(struct spool *spool);

void spool_publish(struct spool *spool, const struct window *window);

const char *spool_dir(const struct spool *spool);

/* The windows with samples that got no file, since the start. */
uint64_t spool_dropped(const struct spool *spool);

/* {"state", "reason", "dir", "files", "bytes", "written", "queued", "dropped"} */
json_t *spool_status(const struct spool *spool);
