/*
 * The right to be this node's agent: a lock beside the socket, which the kernel frees when its
 * holder dies, so a crash leaves nothing to clean up.
 */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "base/error.h"

struct listener {
    int lock_fd;
    int fd; /* listening and non-blocking */
    struct sockaddr_un address;
};

#define LISTENER_CLOSED ((struct listener){.lock_fd = -1, .fd = -1})

/* -EADDRINUSE if another agent has the path. */
int listener_open(struct listener *listener, const char *path, struct error *err);
void listener_close(struct listener *listener);

/* Whether this user could make the socket. Unlike the next, it creates nothing. */
int listener_could_open(const char *path, struct error *err);

/* Without taking it: 0 if the path is free, -EADDRINUSE if not, or why we could not take it. */
int listener_check(const char *path, struct error *err);
