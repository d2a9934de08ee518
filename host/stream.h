/* Unix stream sockets between our own processes. Deadlines are on the monotonic clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/un.h>

#include "base/buffer.h"

/* -ENAMETOOLONG if the path does not fit. */
int stream_address(const char *path, struct sockaddr_un *out);

/*
 * A connected, non-blocking descriptor. Any user can fill the listener's backlog, so this waits its
 * turn for up to `patience_ns`, and is then -EAGAIN.
 */
int stream_connect(const char *path, int64_t patience_ns);

/* Sends everything, or fails with -ETIMEDOUT or the socket's error. Raises no SIGPIPE. */
int stream_send(int fd, const void *bytes, size_t size, int64_t deadline_ns);

/*
 * Waits for bytes and appends some to `in`. -ETIMEDOUT if none came, and -EPIPE at the end of the
 * stream. A deadline of 0 takes only what is already there.
 */
int stream_receive(int fd, struct buffer *in, int64_t deadline_ns);
