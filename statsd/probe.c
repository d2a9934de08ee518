/* What `doctor` finds out about a statsd address. */
#include "host/clock.h"
#include "statsd/dialer.h"
#include "statsd/statsd.h"

#define PROBE_LIMIT_NS (4 * NS_PER_SEC)

/* An empty packet holds no metric, yet is refused if nothing listens. */
static int udp_knock(const struct dialer *dialer, int fd)
{
    ssize_t count = socket_send(fd, "", 0);
    if (count < 0)
        return (int)count;
    int64_t end_ns = clock_monotonic_ns() + dialer_refusal_wait_ns(dialer);
    socket_wait((struct socket_wait){fd, POLLIN, end_ns}, end_ns);
    return socket_check(fd, SOCK_DGRAM);
}

static int reach(struct dialer *dialer, struct error *err)
{
    int64_t deadline_ns = clock_monotonic_ns() + PROBE_LIMIT_NS;
    while (clock_monotonic_ns() < deadline_ns) {
        struct socket_wait wait;
        CLEANUP(close) int fd = dialer_step(dialer, &wait, err);
        if (fd == -EINPROGRESS) {
            socket_wait(wait, deadline_ns);
            continue;
        }
        if (fd < 0)
            return fd;
        int status = dialer_is_udp(dialer) ? udp_knock(dialer, fd) : 0;
        if (status == 0)
            return 0;
        dialer_reject(dialer, status);
    }
    dialer_explain_wait(dialer, err);
    return -ETIMEDOUT;
}

int statsd_probe(const char *address, struct error *report)
{
    struct address parsed;
    int status = address_parse(address, &parsed, report);
    if (status < 0)
        return status;
    CLEANUP(dialer_deinit) struct dialer dialer;
    dialer_init(&dialer, &parsed);
    status = reach(&dialer, report);
    if (status < 0)
        return error_wrap(report, status, "cannot send to %s", parsed.text);

    struct endpoint_text place = endpoint_describe(dialer_endpoint(&dialer));
    if (dialer_is_udp(&dialer))
        return error_set(report, 0, "%s did not refuse a packet; UDP can confirm no more",
                         place.text);
    if (parsed.is_unix)
        return error_set(report, 0, "connected to the %s socket %s",
                         dialer.type == SOCK_DGRAM ? "datagram" : "stream", place.text);
    return error_set(report, 0, "connected to %s over TCP", place.text);
}
