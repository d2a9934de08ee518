/* The little of HTTP/1.1 that a scraper needs: one GET or HEAD for each connection. No I/O. */
#pragma once

#include <time.h>

#include "prometheus/page.h"

enum {
    HTTP_MAX_REQUEST_BYTES = 8192
};

struct http_answer {
    char head[640]; /* with the body, unless that is the page */
    size_t head_size;
    const struct buffer *body; /* in the page, or NULL */
    bool is_scrape;
};

/*
 * `request` is all that has arrived, with a NUL after it. False if more is needed, which is never
 * so at HTTP_MAX_REQUEST_BYTES. `page` is NULL if none could be made.
 */
bool http_answer(const char *request, size_t size, struct page *page, time_t now,
                 struct http_answer *out);
