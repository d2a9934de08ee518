/*
 * From an address to a connected socket, in steps that never block. A round tries each of the
 * name's endpoints in turn, starting with the one that last worked. The name is looked up again
 * after a round has failed and every few minutes; meanwhile the old endpoints stay in use.
 */
#pragma once

#include "base/cleanup.h"
#include "statsd/address.h"

struct dialer {
    struct address address;
    struct endpoints endpoints;
    size_t current;  /* the endpoint that is in use, or next to be tried */
    int type;        /* of its socket: SOCK_DGRAM or SOCK_STREAM */
    size_t rejected; /* endpoints that failed in this round */
    int cause;       /* why the first of them did */
    int fd;          /* while connecting, else -1 */
    int64_t connect_deadline_ns;
    struct lookup *lookup;
    int64_t lookup_due_ns; /* NO_DEADLINE if there is no name to look up */
};

/* Starts the first lookup. */
void dialer_init(struct dialer *dialer, const struct address *address);
void dialer_deinit(struct dialer *dialer);
DEFINE_VALUE_CLEANUP(dialer_deinit, struct dialer)

/*
 * Returns a descriptor for the caller to own; or -EINPROGRESS and what to wait for; or, when the
 * round has failed, its cause with the remedy. The call after that starts a new round.
 */
int dialer_step(struct dialer *dialer, struct socket_wait *wait, struct error *err);

/* The caller's verdict on the last descriptor: it carried lines, or it failed with `cause`. */
void dialer_accept(struct dialer *dialer);
void dialer_reject(struct dialer *dialer, int cause);

/* Keeps the name fresh while a socket is in use. False if its endpoint is no longer the name's. */
bool dialer_is_current(struct dialer *dialer);

/* What a round that is still in progress is waiting for, and the remedy. */
void dialer_explain_wait(const struct dialer *dialer, struct error *err);

static inline const struct endpoint *dialer_endpoint(const struct dialer *dialer)
{
    return &dialer->endpoints.items[dialer->current];
}

static inline bool dialer_is_udp(const struct dialer *dialer)
{
    return !dialer->address.is_unix && dialer->type == SOCK_DGRAM;
}

/* How long after a UDP packet its refusal may still come. */
int64_t dialer_refusal_wait_ns(const struct dialer *dialer);
