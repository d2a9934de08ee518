/*
 * Lines to a server, in steps that never block. It knows no event loop: each step says what to wait
 * for before the next.
 *
 * A line waits until there is a socket with room, and is then in flight until it is known to have
 * arrived: on TCP by the acknowledgement, on UDP by the lack of a refusal, on a unix socket at
 * once. If the socket fails first, nobody can tell whether it arrived, so it is given up and never
 * repeated. The exception is the first UDP packet of a burst, which goes alone: a refusal can only
 * mean that packet, so its lines wait again, for the next endpoint or the server's return.
 */
#pragma once

#include "base/log.h"
#include "statsd/dialer.h"
#include "statsd/queue.h"

enum {
    TRANSPORT_MAX_QUEUE_BYTES = 512 * 1024
};

struct transport {
    struct dialer dialer;
    int fd;
    bool has_worked; /* this socket */
    int64_t max_age_ns;
    bool frames_unix_streams; /* as in struct dialect */

    struct queue waiting;
    size_t written_bytes; /* of the first waiting line and its frame, on a stream */
    struct queue in_flight;
    size_t packets_in_flight;
    int64_t flight_start_ns; /* of the last of them; 0 while more are being written */

    int64_t retry_ns;
    int64_t backoff_ns;
    uint64_t lines_sent;
    struct complaint complaint;
};

/* Lines that have waited for `max_age_ns` are given up. */
void transport_init(struct transport *transport, const struct address *address, int64_t max_age_ns);
void transport_deinit(struct transport *transport);

/* Takes all the lines, and gives up the oldest ones past the limits. A step must follow. */
void transport_submit(struct transport *transport, struct queue *lines);

/* Does all that can be done now. It may close the descriptor of the previous wait. */
struct socket_wait transport_step(struct transport *transport);

/* Blocks until every line has arrived, the server has proved unreachable, or the deadline. */
void transport_flush(struct transport *transport, int64_t deadline_ns);

uint64_t transport_lines_lost(const struct transport *transport);
