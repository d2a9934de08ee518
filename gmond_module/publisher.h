/*
 * Decides what of each window goes to Ganglia, and when: after this host's offset, a few metrics at
 * a time because gmond drops bursts, and with a retraction for whatever has turned missing.
 *
 * It starts as its first four fields, never waits, and is told the time. One thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "model/window.h"

#define NEVER_NS INT64_MAX

struct sending {
    const struct metric *metric;
    const char *value; /* safe in XML; NULL takes back the last value */
    unsigned tmax_sec; /* when the next value is due */
    unsigned dmax_sec; /* the age at which the value expires */
};

struct outlet {
    /* False if it cannot send yet. NULL sends nothing. */
    bool (*send)(void *context, const struct sending *sending);
    void *context;
};

struct publisher {
    struct outlet outlet;
    const char *hostname;
    size_t socket_metrics; /* the most to send */
    int64_t spread_ns;     /* of the hosts' offsets, or 0 for the usual */

    const struct window *window; /* being sent, or NULL */
    int64_t interval_ns;
    struct catalogue *catalogue; /* of what was sent last */
    bool is_shown[CATALOGUE_MAX_METRICS];
    bool is_busy;
    size_t next;
    int64_t due_ns;
};

void publisher_deinit(struct publisher *publisher);

/* Takes a reference, and the place of a window that is still waiting. */
void publisher_offer(struct publisher *publisher, const struct window *window, int64_t end_ns,
                     int64_t interval_ns);

/* Takes back every value. */
void publisher_retract(struct publisher *publisher, int64_t now_ns);

/* Sends what is due, and returns when to call again, or NEVER_NS. */
int64_t publisher_step(struct publisher *publisher, int64_t now_ns);
