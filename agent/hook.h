/*
 * Runs the operator's command once for each message, in order and one at a time, within a time
 * limit. Only hook_destroy() may wait. It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "agent/hook_options.h"
#include "model/json.h"

enum {
    HOOK_MAX_QUEUED = 2 * FINDINGS_MAX_OPEN /* past it, the oldest is dropped */
};

struct hook;

/* It copies looked-up options. A missing program or user is no failure here, but at each run. */
int hook_create(struct event_base *loop, const struct hook_options *options, struct hook **out,
                struct error *err);

/* What is running goes on, and what is queued goes to the new command. */
int hook_change(struct hook *hook, const struct hook_options *options, struct error *err);

bool hook_is_busy(const struct hook *hook);

/* Gives what is running or queued a second. What is left then is killed or dropped, and logged. */
void hook_destroy(struct hook *hook);

/* The command will get it as one line on its input. */
void hook_submit(struct hook *hook, const json_t *message);

/* Messages for which the command was never started. */
uint64_t hook_dropped(const struct hook *hook);

/*
 * {"state": "active" or "failed", "reason", "path", "user", "succeeded", "failed", "queued",
 * "dropped"}. What the command printed may hold names, so only the trusted get it.
 */
json_t *hook_status(const struct hook *hook, bool is_trusted);
