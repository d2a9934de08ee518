#include "statsd/dialer.h"

#include <string.h>

#include "host/clock.h"

#define CONNECT_LIMIT_NS (2 * NS_PER_SEC)
#define SILENCE_LIMIT_NS (30 * NS_PER_SEC)
#define LOOKUP_EVERY_NS (300 * NS_PER_SEC)

static void adopt_endpoints(struct dialer *dialer, const struct endpoints *found)
{
    size_t current = 0;
    for (size_t i = 0; i < found->count; i++) {
        if (endpoint_equal(&found->items[i], dialer_endpoint(dialer)))
            current = i;
    }
    dialer->endpoints = *found;
    dialer->current = current;
}

/* Starts a lookup if one is due, and takes in one that has ended. */
static int tend_lookup(struct dialer *dialer, struct error *err)
{
    int64_t now_ns = clock_monotonic_ns();
    if (!dialer->lookup && now_ns >= dialer->lookup_due_ns) {
        int status =
            lookup_start(dialer->address.place, dialer->address.port, &dialer->lookup, err);
        if (status < 0)
            return status;
    }
    if (!dialer->lookup)
        return 0;
    struct endpoints found;
    int status = lookup_result(dialer->lookup, &found, err);
    if (status == -EINPROGRESS)
        return status;
    lookup_abandon(TAKE(dialer->lookup));
    if (status == 0)
        adopt_endpoints(dialer, &found);
    dialer->lookup_due_ns = dialer->endpoints.count ? now_ns + LOOKUP_EVERY_NS : 0;
    return status;
}

void dialer_init(struct dialer *dialer, const struct address *address)
{
    *dialer = (struct dialer){
        .address = *address,
        .type = address->type ? address->type : SOCK_DGRAM,
        .fd = -1,
        .lookup_due_ns = NO_DEADLINE,
    };
    if (address->is_unix) {
        endpoint_from_path(address->place, &dialer->endpoints.items[0]);
        dialer->endpoints.count = 1;
    } else if (resolve_literal(address->place, address->port, &dialer->endpoints) < 0) {
        dialer->lookup_due_ns = 0;
        tend_lookup(dialer, NULL);
    }
}

void dialer_deinit(struct dialer *dialer)
{
    fd_close(&dialer->fd);
    lookup_abandon(TAKE(dialer->lookup));
}

static int connect_start(struct dialer *dialer)
{
    int fd = socket_connect(dialer_endpoint(dialer), dialer->type);
    if (fd == -EPROTOTYPE && !dialer->address.type) {
        dialer->type = dialer->type == SOCK_DGRAM ? SOCK_STREAM : SOCK_DGRAM;
        fd = socket_connect(dialer_endpoint(dialer), dialer->type);
    }
    if (fd < 0)
        return fd;
    dialer->fd = fd;
    dialer->connect_deadline_ns = clock_monotonic_ns() + CONNECT_LIMIT_NS;
    /* Without the limit the connection still works; it only takes longer to find it dead. */
    if (!dialer->address.is_unix && dialer->type == SOCK_STREAM)
        socket_limit_silence(fd, SILENCE_LIMIT_NS);
    return 0;
}

static int connect_step(struct dialer *dialer)
{
    int status = dialer->fd < 0 ? connect_start(dialer) : 0;
    if (status == 0)
        status = socket_connect_status(dialer->fd);
    if (status == -EINPROGRESS && clock_monotonic_ns() >= dialer->connect_deadline_ns)
        return -ETIMEDOUT;
    return status;
}

static const char *remedy_for(int cause)
{
    switch (-cause) {
    case ECONNREFUSED:
    case ENOENT:
        return "start the server, or correct the address";
    case EACCES:
    case EPERM:
        return "let the agent's user write to the socket, or check the firewall";
    case EPROTOTYPE:
        return "write unix:// to take either type of socket";
    case EAGAIN:
    case EPIPE:
    case ECONNRESET:
        return "check that a statsd server is there, and that it keeps up";
    default:
        return "check the address, the route and the firewall";
    }
}

static int round_fail(struct dialer *dialer, struct error *err)
{
    dialer->rejected = 0;
    if (dialer->lookup_due_ns != NO_DEADLINE) {
        dialer->lookup_due_ns = 0;
        tend_lookup(dialer, NULL);
    }
    return error_set(err, dialer->cause, "%s; %s", strerror(-dialer->cause),
                     remedy_for(dialer->cause));
}

int dialer_step(struct dialer *dialer, struct socket_wait *wait, struct error *err)
{
    bool is_new_round = dialer->fd < 0 && dialer->rejected == 0;
    int status = is_new_round ? tend_lookup(dialer, err) : 0;
    if (dialer->endpoints.count == 0) {
        if (status == -EINPROGRESS)
            *wait = (struct socket_wait){lookup_fd(dialer->lookup), POLLIN, NO_DEADLINE};
        return status;
    }
    while (dialer->rejected < dialer->endpoints.count) {
        status = connect_step(dialer);
        if (status == 0)
            return fd_take(&dialer->fd);
        if (status == -EINPROGRESS) {
            *wait = (struct socket_wait){dialer->fd, POLLOUT, dialer->connect_deadline_ns};
            return status;
        }
        fd_close(&dialer->fd);
        dialer_reject(dialer, status);
    }
    return round_fail(dialer, err);
}

void dialer_accept(struct dialer *dialer)
{
    dialer->rejected = 0;
}

void dialer_reject(struct dialer *dialer, int cause)
{
    /* A refusal says more than another endpoint's lack of a route. */
    if (dialer->rejected++ == 0 || cause == -ECONNREFUSED)
        dialer->cause = cause;
    dialer->current = (dialer->current + 1) % dialer->endpoints.count;
}

bool dialer_is_current(struct dialer *dialer)
{
    struct endpoint before = *dialer_endpoint(dialer);
    tend_lookup(dialer, NULL);
    return endpoint_equal(&before, dialer_endpoint(dialer));
}

void dialer_explain_wait(const struct dialer *dialer, struct error *err)
{
    if (dialer->endpoints.count == 0)
        error_format(err, 0, "DNS has not answered for %s; check it, or give an IP address",
                     dialer->address.place);
    else
        error_format(err, 0, "%s has not answered; %s",
                     endpoint_describe(dialer_endpoint(dialer)).text, remedy_for(-ETIMEDOUT));
}

int64_t dialer_refusal_wait_ns(const struct dialer *dialer)
{
    return (endpoint_is_loopback(dialer_endpoint(dialer)) ? 10 : 200) * NS_PER_MS;
}
