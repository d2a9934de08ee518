/*
 * The module's side of the control socket: it connects, connects again, and turns what the agent
 * says, or fails to say, into vitals and into work for the publisher.
 *
 * It never waits and is told the time. One thread at a time.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "gmond_module/publisher.h"
#include "gmond_module/vitals.h"

struct subscription_options {
    const char *socket;   /* borrowed */
    const char *hostname; /* borrowed */
    uid_t uid;            /* gmond's, once it has dropped root */
    int64_t spread_ns;    /* see struct publisher */
    struct outlet outlet;
    void (*log)(const char *format, ...) PRINTF_LIKE(1, 2);
    size_t socket_metrics; /* the most to send */
};

struct subscription {
    struct subscription_options options;
    struct vitals vitals;
    struct publisher publisher;
    int fd; /* to watch for input, or -1 */

    struct buffer input;
    struct catalogue *catalogue; /* NULL until this connection's hello */
    int64_t interval_ns;
    int64_t deadline_ns; /* for the next window or, without a connection, the next try */
    int64_t retry_pause_ns;
    int64_t started_ns;
    bool has_complained;
    bool has_noted_hidden_names;
};

void subscription_init(struct subscription *subscription,
                       const struct subscription_options *options, int64_t now_ns);
void subscription_deinit(struct subscription *subscription);

/* Does what is due, and returns when to call again if no input comes first, or NEVER_NS. */
int64_t subscription_step(struct subscription *subscription, int64_t now_ns);
