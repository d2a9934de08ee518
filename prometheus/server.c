#include "prometheus/server.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/log.h"
#include "host/clock.h"
#include "prometheus/clients.h"

#define RETRY_NS (2 * NS_PER_SEC)
/* A rest after each round keeps a flood of connections to a small part of one CPU. */
#define REST_NS (10 * NS_PER_MS)
#define STARVED_REST_NS (250 * NS_PER_MS)
#define PREFIX "prometheus: "

enum {
    ACCEPTS_PER_ROUND = 8,
    BACKLOG = 512,
    SEND_BUFFER_BYTES = 64 << 10,
    RECEIVE_BUFFER_BYTES = 8 << 10,
};

struct http_server {
    struct endpoint address;
    int fd; /* -1 while the port cannot be had */
    struct event *wakeup;
    struct http_clients clients;
    struct complaint trouble;
};

static void option_set(int fd, int level, int name, int value)
{
    setsockopt(fd, level, name, &value, sizeof value);
}

static int socket_bind(const struct endpoint *address)
{
    CLEANUP(close)
    int fd = socket(address->address.ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return last_errno();
    /* Connections inherit these. */
    option_set(fd, SOL_SOCKET, SO_REUSEADDR, 1);
    option_set(fd, SOL_SOCKET, SO_SNDBUF, SEND_BUFFER_BYTES);
    option_set(fd, SOL_SOCKET, SO_RCVBUF, RECEIVE_BUFFER_BYTES);
    option_set(fd, IPPROTO_TCP, TCP_NODELAY, 1);
    socket_limit_silence(fd, 10 * NS_PER_SEC);
    if (address->address.ss_family == AF_INET6)
        option_set(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    return bind(fd, (const void *)&address->address, address->size) < 0 ? last_errno()
                                                                        : fd_take(&fd);
}

/* "Every address" must work on a kernel without IPv6 too. */
static int socket_bind_either(const struct endpoint *address)
{
    const struct sockaddr_in6 *six = (const void *)&address->address;
    int fd = socket_bind(address);
    if (fd != -EAFNOSUPPORT || six->sin6_family != AF_INET6 ||
        !IN6_IS_ADDR_UNSPECIFIED(&six->sin6_addr))
        return fd;
    struct sockaddr_in any = {.sin_family = AF_INET, .sin_port = six->sin6_port};
    struct endpoint four = {.size = sizeof any};
    memcpy(&four.address, &any, sizeof any);
    return socket_bind(&four);
}

static int failure_explain(const struct endpoint *address, int status, struct error *err)
{
    const char *remedy = status == -EADDRINUSE ? "stop what has the port (`ss -ltnp` shows it), or "
                         : status == -EADDRNOTAVAIL ? "give this node that address, or "
                         : status == -EACCES        ? "a port below 1024 needs privilege, so "
                                                    : "";
    return error_set(err, status, "cannot listen on %s (%s); %schange `listen`",
                     endpoint_describe(address).text, strerror(-status), remedy);
}

int http_server_check(const struct endpoint *address, struct error *err)
{
    CLEANUP(close) int fd = socket_bind_either(address);
    return fd < 0 ? failure_explain(address, fd, err) : 0;
}

static bool server_listen(struct http_server *server)
{
    CLEANUP(close) int fd = socket_bind_either(&server->address);
    int status = fd < 0 ? fd : listen(fd, BACKLOG) < 0 ? last_errno() : 0;
    if (status < 0) {
        struct error err;
        failure_explain(&server->address, status, &err);
        complaint_raise(&server->trouble, PREFIX "%s. The agent keeps trying", err.message);
        return false;
    }
    server->fd = fd_take(&fd);
    complaint_clear(&server->trouble, PREFIX "listening on %s now",
                    endpoint_describe(&server->address).text);
    return true;
}

/* How long to rest; 0 to wait for a connection instead. */
static int64_t round_accept(struct http_server *server)
{
    for (int i = 0; i < ACCEPTS_PER_ROUND; i++) {
        struct endpoint peer = {.size = sizeof peer.address};
        int fd = accept4(server->fd, (struct sockaddr *)&peer.address, &peer.size,
                         SOCK_NONBLOCK | SOCK_CLOEXEC);
        if (fd >= 0)
            http_clients_add(&server->clients, fd, &peer);
        else if (errno == EAGAIN)
            return i > 0 ? REST_NS : 0;
        else if (errno == EMFILE || errno == ENFILE || errno == ENOMEM || errno == ENOBUFS)
            return STARVED_REST_NS;
    }
    return REST_NS;
}

static void on_wakeup(int fd UNUSED, short what UNUSED, void *context)
{
    struct http_server *server = context;
    int64_t rest_ns = server->fd >= 0 || server_listen(server) ? round_accept(server) : RETRY_NS;
    struct timeval rest = clock_timeval(rest_ns);
    event_assign(server->wakeup, server->clients.loop, rest_ns ? -1 : server->fd,
                 rest_ns ? 0 : EV_READ, on_wakeup, server);
    /* If this fails, the next page tries again. */
    event_add(server->wakeup, rest_ns ? &rest : NULL);
}

int http_server_create(struct event_base *loop, const struct endpoint *address,
                       struct http_server **out, struct error *err)
{
    CLEANUP(free) struct http_server *server = calloc(1, sizeof *server);
    if (!server || !(server->wakeup = evtimer_new(loop, on_wakeup, server)))
        return error_no_memory(err);
    server->address = *address;
    server->fd = -1;
    server->clients.loop = loop;
    *out = TAKE(server);
    return 0;
}

void http_server_destroy(struct http_server *server)
{
    if (!server)
        return;
    event_free(server->wakeup);
    http_clients_deinit(&server->clients);
    fd_close(&server->fd);
    free(server);
}

void http_server_publish(struct http_server *server, struct page *page)
{
    page_release(server->clients.page);
    server->clients.page = page ? page_retain(page) : NULL;
    if (!event_pending(server->wakeup, EV_READ | EV_TIMEOUT, NULL))
        on_wakeup(-1, EV_TIMEOUT, server);
}

struct http_server_status http_server_status(const struct http_server *server)
{
    return (struct http_server_status){complaint_cause(&server->trouble), server->clients.count,
                                       server->clients.scrapes, server->clients.cut_off};
}
