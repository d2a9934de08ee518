/*
 * The HTTP endpoint. A port that cannot be had is a complaint, and is tried again until it can.
 * It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "host/socket.h"
#include "prometheus/page.h"

struct http_server;

/* It starts to listen with its first page. */
int http_server_create(struct event_base *loop, const struct endpoint *address,
                       struct http_server **out, struct error *err);
void http_server_destroy(struct http_server *server);

/* Retains the page, which may be NULL. Answers under way finish with the one before. */
void http_server_publish(struct http_server *server, struct page *page);

struct http_server_status {
    const char *trouble; /* empty if it listens */
    size_t clients;
    uint64_t scrapes;
    uint64_t cut_off;
};
struct http_server_status http_server_status(const struct http_server *server);

/* Whether the port can be had. It is bound for a moment, and takes no connection. */
int http_server_check(const struct endpoint *address, struct error *err);
