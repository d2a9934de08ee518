/*
 * The file in `state_dir` that carries the watch's state over a restart. A thread does all that
 * touches the disk. Nothing is written until what was there has been read, or has been found to be
 * damaged and set aside. It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "model/json.h"

#define BASELINES_FILE_NAME "alerts.state"

struct baselines_owner {
    /* As watch_restore(). It comes late if the disk was slow or another agent had the file. */
    int (*restore)(void *context, const struct buffer *bytes, struct error *err);
    void (*encode)(void *context, struct buffer *out);
    void *context;
};

struct baselines;

/* Waits a second at most for the file. Trouble with the disk is logged, and is no failure. */
int baselines_create(struct event_base *loop, const char *state_dir, struct baselines_owner owner,
                     struct baselines **out, struct error *err);

/* Saves once more, waiting a second at most. */
void baselines_destroy(struct baselines *baselines);

/* As soon as the disk is free. The owner encodes its state only then. */
void baselines_save(struct baselines *baselines);

/* {"state": "starting", "active", "standby" or "failed", "reason", "path", "saved_at"} */
json_t *baselines_status(const struct baselines *baselines);
