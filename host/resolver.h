/*
 * Host names to addresses, without waiting for DNS. Each lookup runs getaddrinfo() in a thread of
 * its own that touches nothing else, so its owner may abandon it, or exit, at any time. An owner
 * that keeps one lookup until it has ended never has more than one such thread.
 */
#pragma once

#include "base/cleanup.h"
#include "base/error.h"
#include "host/socket.h"

enum {
    RESOLVER_MAX_HOST = 253,
    RESOLVER_MAX_ENDPOINTS = 8,
};

struct endpoints {
    struct endpoint items[RESOLVER_MAX_ENDPOINTS]; /* the preferred one first */
    size_t count;
};

/* Reads an IP address as it stands. -EINVAL if `host` is anything else. */
int resolve_literal(const char *host, uint16_t port, struct endpoints *out);

struct lookup;

int lookup_start(const char *host, uint16_t port, struct lookup **out, struct error *err);
void lookup_abandon(struct lookup *lookup);
DEFINE_CLEANUP(lookup_abandon, struct lookup *)

/* Becomes readable when the lookup has ended. */
int lookup_fd(const struct lookup *lookup);

/* -EINPROGRESS until then; 0 with one endpoint or more; or -ENOENT with the cause. */
int lookup_result(const struct lookup *lookup, struct endpoints *out, struct error *err);
