/*
 * The endpoint's connections. Each gets one answer and has a deadline that nothing extends. There
 * is always room for a new one, because an old one gives way. It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "host/socket.h"
#include "prometheus/page.h"

enum {
    CLIENTS_MAX = 32
};

/* Starts with the loop and zeros. */
struct http_clients {
    struct event_base *loop;
    struct page *page;                    /* what new requests get; retained, or NULL */
    struct http_client *all[CLIENTS_MAX]; /* the oldest first */
    size_t count;
    uint64_t scrapes;
    uint64_t cut_off; /* for being slow, or to make room */
};

void http_clients_deinit(struct http_clients *clients);

/* Takes the descriptor, which does not block. */
void http_clients_add(struct http_clients *clients, int fd, const struct endpoint *peer);
