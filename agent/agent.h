/* The agent: one event loop that closes a window every interval and hands it to the outputs. */
#pragma once

#include "agent/edition.h"
#include "model/window.h"

struct agent_options {
    uint64_t count; /* windows before it stops, or 0 */
    /* Called for each window, if set. A negative result stops the agent. */
    int (*on_window)(const struct window *window, const struct config *config, void *context);
    void *context;
    const char *gmond_user; /* set if the keeper started it for gmond, which runs as this user */
};

enum agent_end {
    AGENT_STOPPED,    /* by a signal, or after its count */
    AGENT_NOT_NEEDED, /* gmond has gone, or another agent has taken over */
};

/* Takes over `edition`. Returns an agent_end. -EADDRINUSE if another agent is running. */
int agent_run(struct edition *edition, const struct agent_options *options, struct error *err);

/* Differs between agents that would not behave alike: another config, or another program file. */
uint32_t agent_fingerprint(const struct config *config);
