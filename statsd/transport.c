#include "statsd/transport.h"

#include <endian.h>
#include <string.h>

#include "host/clock.h"

/* Slow enough that a host which limits its refusals to one a second still sends each. */
#define MIN_BACKOFF_NS (2 * NS_PER_SEC)
#define MAX_BACKOFF_NS (16 * NS_PER_SEC)

enum {
    MAX_FLIGHT_BYTES = 128 * 1024
};

void transport_init(struct transport *transport, const struct address *address, int64_t max_age_ns)
{
    *transport = (struct transport){.fd = -1, .max_age_ns = max_age_ns};
    dialer_init(&transport->dialer, address);
}

void transport_deinit(struct transport *transport)
{
    fd_close(&transport->fd);
    dialer_deinit(&transport->dialer);
    queue_clear(&transport->waiting);
    queue_clear(&transport->in_flight);
}

uint64_t transport_lines_lost(const struct transport *transport)
{
    return transport->waiting.lost + transport->in_flight.lost;
}

static bool is_idle(const struct transport *transport)
{
    return !transport->waiting.first && !transport->in_flight.first;
}

static void complain(struct transport *transport, const char *cause)
{
    complaint_raise(&transport->complaint, "statsd: cannot send to %s: %s",
                    transport->dialer.address.text, cause);
}

static void complain_of_delay(struct transport *transport)
{
    struct error cause = {"the server is not reading; check that it runs and keeps up"};
    if (transport->fd < 0)
        dialer_explain_wait(&transport->dialer, &cause);
    complain(transport, cause.message);
}

/* A line that is partly written has to be finished, or the next one would be joined to it. */
static struct line *begun_line(const struct transport *transport)
{
    return transport->written_bytes ? transport->waiting.first : NULL;
}

static const struct line *oldest_unwritten_line(const struct transport *transport)
{
    const struct line *begun = begun_line(transport);
    return begun ? begun->next : transport->waiting.first;
}

static void enforce_limits(struct transport *transport)
{
    int64_t now_ns = clock_monotonic_ns();
    for (const struct line *line; (line = oldest_unwritten_line(transport));) {
        if (line->expires_ns > now_ns && transport->waiting.bytes <= TRANSPORT_MAX_QUEUE_BYTES)
            return;
        queue_give_up_after(&transport->waiting, begun_line(transport));
        if (!transport->complaint.message[0])
            complain_of_delay(transport);
    }
}

void transport_submit(struct transport *transport, struct queue *lines)
{
    int64_t expires_ns = clock_monotonic_ns() + transport->max_age_ns;
    for (struct line *line = lines->first; line; line = line->next)
        line->expires_ns = expires_ns;
    queue_move_all(lines, &transport->waiting);
    enforce_limits(transport);
    transport->retry_ns = 0;
}

static void flight_end(struct transport *transport)
{
    transport->packets_in_flight = 0;
    transport->flight_start_ns = 0;
}

static void flight_confirm(struct transport *transport)
{
    transport->lines_sent += transport->in_flight.count;
    queue_clear(&transport->in_flight);
    flight_end(transport);
    transport->has_worked = true;
    transport->backoff_ns = 0;
    dialer_accept(&transport->dialer);
    if (is_idle(transport))
        complaint_clear(&transport->complaint, "statsd: sending to %s again",
                        transport->dialer.address.text);
}

static void flight_recall(struct transport *transport)
{
    queue_move_all(&transport->waiting, &transport->in_flight);
    queue_move_all(&transport->in_flight, &transport->waiting);
}

static void disconnect(struct transport *transport)
{
    if (begun_line(transport))
        queue_give_up_after(&transport->waiting, NULL);
    transport->written_bytes = 0;
    queue_give_up_all(&transport->in_flight);
    flight_end(transport);
    fd_close(&transport->fd);
    transport->has_worked = false;
}

static size_t frame_bytes(const struct transport *transport)
{
    const struct dialer *dialer = &transport->dialer;
    bool is_unix_stream = dialer->address.is_unix && dialer->type == SOCK_STREAM;
    return is_unix_stream && transport->frames_unix_streams ? sizeof(uint32_t) : 0;
}

/* Returns the bytes that the line takes on the wire. */
static size_t line_put(const struct transport *transport, const struct line *line, char *out)
{
    uint32_t frame = htole32((uint32_t)line->size);
    memcpy(out, &frame, frame_bytes(transport));
    memcpy(out + frame_bytes(transport), line->text, line->size);
    return frame_bytes(transport) + line->size;
}

static size_t packet_fill(const struct transport *transport, char *packet)
{
    const struct line *line = transport->waiting.first;
    size_t size = line_put(transport, line, packet);
    /* The rest of a begun line goes alone, so that a burst can always end between two lines. */
    if (begun_line(transport))
        return size;
    for (line = line->next; line && size + line->size <= PACKET_MAX_BYTES; line = line->next)
        size += line_put(transport, line, packet + size);
    return size;
}

static int packet_write(struct transport *transport)
{
    char packet[PACKET_MAX_BYTES + sizeof(uint32_t)];
    size_t size = packet_fill(transport, packet) - transport->written_bytes;
    ssize_t count = socket_send(transport->fd, packet + transport->written_bytes, size);
    if (count < 0)
        return (int)count;
    struct queue *waiting = &transport->waiting;
    transport->packets_in_flight++;
    transport->written_bytes += (size_t)count;
    size_t frame = frame_bytes(transport);
    while (waiting->first && transport->written_bytes >= frame + waiting->first->size) {
        transport->written_bytes -= frame + waiting->first->size;
        queue_move_first(waiting, &transport->in_flight);
    }
    if (transport->dialer.address.is_unix)
        flight_confirm(transport);
    return 0;
}

static bool has_lone_udp_packet(const struct transport *transport)
{
    return dialer_is_udp(&transport->dialer) && transport->packets_in_flight == 1;
}

static bool is_flight_full(const struct transport *transport)
{
    return !begun_line(transport) &&
           (has_lone_udp_packet(transport) || transport->in_flight.bytes >= MAX_FLIGHT_BYTES);
}

static int burst_write(struct transport *transport, struct socket_wait *wait)
{
    /* This finds a connection that the server has closed before any line is spent on it. */
    int status = socket_check(transport->fd, transport->dialer.type);
    while (status == 0 && transport->waiting.first) {
        status = packet_write(transport);
        if (is_flight_full(transport))
            break;
    }
    if (status == -EAGAIN) {
        *wait = (struct socket_wait){transport->fd, POLLOUT, NO_DEADLINE};
        return -EINPROGRESS;
    }
    if (status == 0 && transport->in_flight.first)
        transport->flight_start_ns = clock_monotonic_ns();
    return status;
}

static int await_refusal(struct transport *transport, struct socket_wait *wait)
{
    int status = socket_check(transport->fd, SOCK_DGRAM);
    if (status < 0) {
        if (has_lone_udp_packet(transport))
            flight_recall(transport);
        return status;
    }
    int64_t end_ns = transport->flight_start_ns + dialer_refusal_wait_ns(&transport->dialer);
    if (clock_monotonic_ns() < end_ns) {
        *wait = (struct socket_wait){transport->fd, POLLIN, end_ns};
        return -EINPROGRESS;
    }
    if (has_lone_udp_packet(transport) && transport->waiting.first)
        transport->flight_start_ns = 0;
    else
        flight_confirm(transport);
    return 0;
}

static int await_acknowledgement(struct transport *transport, struct socket_wait *wait)
{
    int status = socket_check(transport->fd, SOCK_STREAM);
    if (socket_is_acknowledged(transport->fd)) {
        flight_confirm(transport);
        return status;
    }
    if (status < 0)
        return status;
    /* No event tells of an acknowledgement, so look again, less often as time passes. */
    int64_t now_ns = clock_monotonic_ns();
    int64_t pause_ns = MIN(now_ns - transport->flight_start_ns + 10 * NS_PER_MS, NS_PER_SEC);
    *wait = (struct socket_wait){transport->fd, POLLIN, now_ns + pause_ns};
    return -EINPROGRESS;
}

static int socket_step(struct transport *transport, struct socket_wait *wait)
{
    if (!transport->flight_start_ns)
        return burst_write(transport, wait);
    return dialer_is_udp(&transport->dialer) ? await_refusal(transport, wait)
                                             : await_acknowledgement(transport, wait);
}

static bool has_server_moved(struct transport *transport)
{
    bool is_between_bursts = !transport->in_flight.first && !begun_line(transport);
    return transport->has_worked && is_between_bursts && !dialer_is_current(&transport->dialer);
}

/* These two return false when there is nothing to do but wait. */
static bool advance_connected(struct transport *transport, struct socket_wait *wait)
{
    if (has_server_moved(transport)) {
        disconnect(transport);
        return true;
    }
    int status = socket_step(transport, wait);
    if (status == 0 || status == -EINPROGRESS)
        return status == 0;
    /* A server that restarted, or closes idle connections, deserves a new socket first. */
    if (!transport->has_worked || dialer_is_udp(&transport->dialer))
        dialer_reject(&transport->dialer, status);
    disconnect(transport);
    return true;
}

static bool advance_disconnected(struct transport *transport, struct socket_wait *wait)
{
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < transport->retry_ns) {
        wait->deadline_ns = transport->retry_ns;
        return false;
    }
    struct error cause;
    int status = dialer_step(&transport->dialer, wait, &cause);
    if (status >= 0) {
        transport->fd = status;
    } else if (status != -EINPROGRESS) {
        complain(transport, cause.message);
        transport->backoff_ns = MIN(MAX(2 * transport->backoff_ns, MIN_BACKOFF_NS), MAX_BACKOFF_NS);
        transport->retry_ns = now_ns + transport->backoff_ns;
    }
    return status != -EINPROGRESS;
}

/* A round that has lost its lines is still seen to its end, so that its failure is reported. */
static bool has_work(const struct transport *transport)
{
    return !is_idle(transport) || (transport->fd < 0 && transport->dialer.rejected > 0);
}

struct socket_wait transport_step(struct transport *transport)
{
    struct socket_wait wait = {.fd = -1, .deadline_ns = NO_DEADLINE};
    enforce_limits(transport);
    for (bool again = true; again && has_work(transport);) {
        again = transport->fd < 0 ? advance_disconnected(transport, &wait)
                                  : advance_connected(transport, &wait);
    }
    const struct line *oldest = oldest_unwritten_line(transport);
    if (oldest)
        wait.deadline_ns = MIN(wait.deadline_ns, oldest->expires_ns);
    return wait;
}

void transport_flush(struct transport *transport, int64_t deadline_ns)
{
    transport->retry_ns = 0;
    for (;;) {
        struct socket_wait wait = transport_step(transport);
        if (is_idle(transport) || transport->retry_ns)
            return;
        if (clock_monotonic_ns() >= deadline_ns) {
            complain_of_delay(transport);
            return;
        }
        socket_wait(wait, deadline_ns);
    }
}
