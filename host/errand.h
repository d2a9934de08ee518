/*
 * Work that may hang in a file system, or crash, done by a child that answers through a pipe.
 *
 * The child keeps none of our descriptors, not even the standard ones: one that cannot be killed
 * would hold our sockets and locks, and keep whoever reads our output waiting. It does keep our
 * signal mask and handlers. Where we have other threads, it must take no lock but malloc's.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/cleanup.h"

struct errand {
    pid_t pid; /* a negative errno if it could not be started, and 0 once it is over */
    int fd;    /* has what the child writes */
};

/* It runs in the child, which exits with 1 if it returns an error. */
typedef int errand_fn(const void *context, int to_fd);

/* A failure is told by errand_read() and errand_end(). */
struct errand errand_start(errand_fn *run, const void *context);

/*
 * Takes an answer that the child has given in one write() of up to PIPE_BUF bytes. -ETIMEDOUT at
 * the monotonic deadline and ever after, and -EPIPE if the child has ended without it.
 */
int errand_read(struct errand *errand, void *out, size_t size, int64_t deadline_ns);

/* Kills the child if it is still there. Returns its wait status; -ETIMEDOUT if it is stuck. */
int errand_end(struct errand *errand);
DEFINE_VALUE_CLEANUP(errand_end, struct errand)
