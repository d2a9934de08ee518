/*
 * A thread that runs one call at a time for its owner. What a call uses belongs to the thread from
 * worker_start() until worker_wait() has said that it is done.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct worker;

struct worker_options {
    const char *name; /* of the thread; a literal */
    void (*call)(void *context);
    void *context;
    /* Where the kernel allows, calls share no descriptors but 0 to 2 with the other threads. */
    bool has_own_descriptors;
};

int worker_create(const struct worker_options *options, struct worker **out, struct error *err);

/* Only while no call is under way. A worker that hangs cannot be destroyed. */
void worker_destroy(struct worker *worker);

void worker_start(struct worker *worker);

/* Becomes readable when the call is done. */
int worker_fd(const struct worker *worker);

/* True once for each call that is done. The deadline is monotonic; 0 does not wait. */
bool worker_wait(struct worker *worker, int64_t deadline_ns);
