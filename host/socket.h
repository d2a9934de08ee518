/* Client sockets to other programs. Nothing here blocks but socket_wait(), or raises SIGPIPE. */
#pragma once

#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/types.h>

/* An IPv4, IPv6 or unix address. */
struct endpoint {
    struct sockaddr_storage address;
    socklen_t size;
};

/* -ENAMETOOLONG if the path does not fit. */
int endpoint_from_path(const char *path, struct endpoint *out);
bool endpoint_equal(const struct endpoint *left, const struct endpoint *right);
bool endpoint_is_loopback(const struct endpoint *endpoint);

/* "127.0.0.1:8125", "[::1]:8125" or a path. */
struct endpoint_text {
    char text[128];
};
struct endpoint_text endpoint_describe(const struct endpoint *endpoint);

/* A descriptor of type SOCK_STREAM or SOCK_DGRAM that has begun to connect. */
int socket_connect(const struct endpoint *endpoint, int type);

/* 0 once connected, -EINPROGRESS until then, or why it failed. */
int socket_connect_status(int fd);

/* Makes a TCP connection fail once its peer has acknowledged nothing for this long. */
int socket_limit_silence(int fd, int64_t duration_ns);

/* How many bytes were taken; -EAGAIN if there is no room. */
ssize_t socket_send(int fd, const void *bytes, size_t size);

/* Discards what the peer sent. Returns and clears a pending error; -EPIPE if a stream has ended. */
int socket_check(int fd, int type);

/* Whether a TCP peer has acknowledged every byte. */
bool socket_is_acknowledged(int fd);

#define NO_DEADLINE INT64_MAX

/* What work that never blocks is waiting for: a descriptor, a time, or whichever comes first. */
struct socket_wait {
    int fd;              /* or -1 */
    short events;        /* POLLIN or POLLOUT */
    int64_t deadline_ns; /* on the monotonic clock, or NO_DEADLINE */
};

/* Blocks for it, but not past `limit_ns`. A signal may end the wait early. */
void socket_wait(struct socket_wait wait, int64_t limit_ns);
