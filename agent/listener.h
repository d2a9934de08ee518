/*
 * The right to be this node's agent: a lock beside the socket, which the kernel frees when its
 * holder dies, so a crash leaves nothing to clean up.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>
#include <sys/un.h>

#include "base/error.h"

/* No other file can get it while ours is open. */
struct file_id {
    dev_t device;
    ino_t inode;
};

struct listener {
    int lock_fd;
    int fd; /* listening and non-blocking */
    struct sockaddr_un address;
    struct file_id lock_file;
    struct file_id socket_file;
};

#define LISTENER_CLOSED ((struct listener){.lock_fd = -1, .fd = -1})

/* -EADDRINUSE if another agent has the path. */
int listener_open(struct listener *listener, const char *path, struct error *err);

/* Removes the socket, unless the path has another by now. */
void listener_close(struct listener *listener);

/* Whether the socket and its lock are still at their paths. */
bool listener_is_in_place(const struct listener *listener);

/* As listener_open(), for the path of an `old` that is not in place. The caller closes that. */
int listener_reopen(struct listener *listener, const struct listener *old, struct error *err);

/* Whether this user could make the socket. Unlike the next, it creates nothing. */
int listener_could_open(const char *path, struct error *err);

/* Without taking it: 0 if the path is free, -EADDRINUSE if not, or why we could not take it. */
int listener_check(const char *path, struct error *err);
