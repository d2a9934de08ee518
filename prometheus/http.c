#include "prometheus/http.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

#define PLAIN "Content-Type: text/plain; charset=utf-8\r\n"
#define EXPOSITION                                                                                 \
    "Content-Type: text/plain; version=0.0.4; charset=utf-8\r\nVary: Accept-Encoding\r\n"
#define UNAVAILABLE "503 Service Unavailable"

struct reply {
    const char *status;
    const char *headers;
    const char *text; /* NULL if the body is the page */
    const struct buffer *body;
};

static struct reply reply_plain(const char *status, const char *text)
{
    return (struct reply){status, PLAIN, .text = text};
}

static bool accepts_gzip(const char *request)
{
    const char *header = strcasestr(request, "\nAccept-Encoding:");
    char line[256];
    TEXT_COPY(line, header ? header + 1 : "");
    line[strcspn(line, "\r\n")] = '\0';
    char *gzip = strcasestr(line, "gzip");
    if (!gzip)
        return false;
    gzip[strcspn(gzip, ",")] = '\0';
    const char *weight = strcasestr(gzip, "q=");
    return !weight || strtod(weight + 2, NULL) > 0;
}

static struct reply reply_metrics(const char *request, struct page *page)
{
    if (!page)
        return reply_plain(UNAVAILABLE, "The agent is out of memory.\n");
    const struct buffer *gzipped = accepts_gzip(request) ? page_gzipped(page) : NULL;
    if (gzipped)
        return (struct reply){"200 OK", EXPOSITION "Content-Encoding: gzip\r\n", .body = gzipped};
    return (struct reply){"200 OK", EXPOSITION, .body = &page->text};
}

static struct reply reply_health(const struct page *page, bool needs_window)
{
    if (!page || page->state == PAGE_DOWN)
        return reply_plain(UNAVAILABLE, "Windows have stopped.\n");
    if (page->state == PAGE_STARTING)
        return reply_plain(needs_window ? UNAVAILABLE : "200 OK",
                           "The first window has yet to end.\n");
    return reply_plain("200 OK", "Windows are arriving.\n");
}

/* Whether the target, up to its query, is `path`. A proxy sends a scheme and a host before it. */
static bool target_is(const char *target, const char *path)
{
    if (text_starts_with(target, "http://")) {
        target += strlen("http://");
        target += strcspn(target, "/ ");
    }
    return strcspn(target, "? ") == strlen(path) && text_starts_with(target, path);
}

static struct reply reply_choose(const char *request, struct page *page)
{
    const char *target = request + strcspn(request, " \r\n");
    const char *version = *target == ' ' ? target + 1 + strcspn(target + 1, " \r\n") : "";
    if (!text_starts_with(version, " HTTP/1."))
        return reply_plain("400 Bad Request", "This port speaks plain HTTP/1.1.\n");
    if (!text_starts_with(request, "GET ") && !text_starts_with(request, "HEAD "))
        return (struct reply){"405 Method Not Allowed", PLAIN "Allow: GET, HEAD\r\n",
                              .text = "Only GET and HEAD are served.\n"};
    target++;
    if (target_is(target, "/metrics"))
        return reply_metrics(request, page);
    if (target_is(target, "/-/healthy") || target_is(target, "/-/ready"))
        return reply_health(page, target_is(target, "/-/ready"));
    return reply_plain(target_is(target, "/") ? "200 OK" : "404 Not Found",
                       "perfgauge serves /metrics, /-/healthy and /-/ready.\n");
}

bool http_answer(const char *request, size_t size, struct page *page, time_t now,
                 struct http_answer *out)
{
    /* HTTP lets a client send empty lines first. */
    const char *start = request + strspn(request, "\r\n");
    /* A TLS greeting has a NUL early on, and no empty line to wait for. */
    bool is_whole = strstr(start, "\n\r\n") || strstr(start, "\n\n") || strlen(request) < size;
    if (!is_whole && size < HTTP_MAX_REQUEST_BYTES)
        return false;
    struct reply reply =
        is_whole ? reply_choose(start, page)
                 : reply_plain("431 Request Header Fields Too Large", "A request may have 8 KB.\n");
    bool wants_body = !text_starts_with(start, "HEAD ");
    *out = (struct http_answer){.body = wants_body ? reply.body : NULL, .is_scrape = reply.body};
    char date[64];
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&now, &(struct tm){0}));
    snprintf(out->head, sizeof out->head,
             "HTTP/1.1 %s\r\nDate: %s\r\n%sContent-Length: %zu\r\nConnection: close\r\n\r\n%s",
             reply.status, date, reply.headers, reply.body ? reply.body->size : strlen(reply.text),
             wants_body && reply.text ? reply.text : "");
    out->head_size = strlen(out->head);
    return true;
}
