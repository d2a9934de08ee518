/* Windows from the running agent, with their profiles. */
#pragma once

#include "agent/remote.h"
#include "base/cleanup.h"

struct feed {
    struct remote remote;
    struct catalogue *catalogue;
    double interval_sec;
    bool are_names_hidden;
};

#define FEED_CLOSED ((struct feed){.remote = REMOTE_CLOSED})

/* Asks for the last window, and with `should_follow` for every one after it. */
int feed_open(struct feed *feed, const char *socket, bool should_follow, struct error *err);

/* Fails as remote_receive() does. */
int feed_next(struct feed *feed, int64_t patience_ns, struct window **out, struct error *err);

void feed_close(struct feed *feed);
DEFINE_VALUE_CLEANUP(feed_close, struct feed)
