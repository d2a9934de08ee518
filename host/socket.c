#include "host/socket.h"

#include <linux/sockios.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/stream.h"

int endpoint_from_path(const char *path, struct endpoint *out)
{
    *out = (struct endpoint){.size = sizeof(struct sockaddr_un)};
    return stream_address(path, (struct sockaddr_un *)&out->address);
}

bool endpoint_equal(const struct endpoint *left, const struct endpoint *right)
{
    return left->size == right->size && memcmp(&left->address, &right->address, left->size) == 0;
}

bool endpoint_is_loopback(const struct endpoint *endpoint)
{
    const struct sockaddr_in *v4 = (const struct sockaddr_in *)&endpoint->address;
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)&endpoint->address;
    if (endpoint->address.ss_family == AF_INET)
        return ntohl(v4->sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
    return endpoint->address.ss_family == AF_INET6 && IN6_IS_ADDR_LOOPBACK(&v6->sin6_addr);
}

struct endpoint_text endpoint_describe(const struct endpoint *endpoint)
{
    struct endpoint_text out = {"?"};
    char host[96];
    char port[8];
    sa_family_t family = endpoint->address.ss_family;
    if (family == AF_UNIX)
        TEXT_COPY(out.text, ((const struct sockaddr_un *)&endpoint->address)->sun_path);
    else if (getnameinfo((const struct sockaddr *)&endpoint->address, endpoint->size, host,
                         sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV) == 0)
        snprintf(out.text, sizeof out.text, family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    return out;
}

int socket_connect(const struct endpoint *endpoint, int type)
{
    CLEANUP(close)
    int fd = socket(endpoint->address.ss_family, type | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_errno();
    if (connect(fd, (const struct sockaddr *)&endpoint->address, endpoint->size) < 0 &&
        errno != EINPROGRESS)
        return last_errno();
    return fd_take(&fd);
}

static int take_error(int fd)
{
    int code = 0;
    socklen_t size = sizeof code;
    return getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size) < 0 ? last_errno() : -code;
}

/* With nothing on a high local port, the kernel may pick that very port for our own end. */
static bool is_own_address(int fd, const struct endpoint *peer)
{
    struct endpoint own = {.size = sizeof own.address};
    return getsockname(fd, (struct sockaddr *)&own.address, &own.size) == 0 &&
           endpoint_equal(&own, peer);
}

int socket_connect_status(int fd)
{
    struct endpoint peer = {.size = sizeof peer.address};
    if (getpeername(fd, (struct sockaddr *)&peer.address, &peer.size) == 0)
        return is_own_address(fd, &peer) ? -ECONNREFUSED : 0;
    int status = take_error(fd);
    return status < 0 ? status : -EINPROGRESS;
}

int socket_limit_silence(int fd, int64_t duration_ns)
{
    unsigned duration_ms = (unsigned)(duration_ns / NS_PER_MS);
    int status = setsockopt(fd, IPPROTO_TCP, TCP_USER_TIMEOUT, &duration_ms, sizeof duration_ms);
    return status < 0 ? last_errno() : 0;
}

ssize_t socket_send(int fd, const void *bytes, size_t size)
{
    ssize_t count = send(fd, bytes, size, MSG_NOSIGNAL | MSG_DONTWAIT);
    return count < 0 ? last_errno() : count;
}

int socket_check(int fd, int type)
{
    char ignored[4096];
    /* Bounded, so that a peer that never stops talking cannot hold the caller. */
    for (int i = 0; i < 16; i++) {
        ssize_t count = recv(fd, ignored, sizeof ignored, MSG_DONTWAIT);
        if (count < 0)
            return errno == EAGAIN ? 0 : last_errno();
        if (count == 0 && type == SOCK_STREAM)
            return -EPIPE;
    }
    return 0;
}

bool socket_is_acknowledged(int fd)
{
    int bytes = 0;
    return ioctl(fd, SIOCOUTQ, &bytes) < 0 || bytes == 0;
}

void socket_wait(struct socket_wait wait, int64_t limit_ns)
{
    struct pollfd watched = {.fd = wait.fd, .events = wait.events};
    poll(&watched, 1, clock_ms_until(MIN(wait.deadline_ns, limit_ns)));
}
