#include <zlib.h>

#include "prometheus/http.h"
#include "tests/unit/unit.h"

#define END " HTTP/1.1\r\nHost: n\r\n\r\n"
#define ENCODING(text) "GET /metrics HTTP/1.1\r\naccept-encoding: " text "\r\nX: gzip\r\n\r\n"

static const struct {
    const char *request;
    enum page_state state;
    const char *part;
    bool has_page;
} cases[] = {
    {"GET /metrics" END, PAGE_FRESH, "version=0.0.4", true},
    {"GET /metrics?a=b HTTP/1.0\n\n", PAGE_DOWN, " 200 ", true},
    {"GET http://n:9779/metrics" END, PAGE_FRESH, " 200 ", true},
    {"HEAD /metrics" END, PAGE_FRESH, "Content-Length: 4\r\n", false},
    {ENCODING("br, GZIP;q=0.5"), PAGE_FRESH, "Content-Encoding: gzip", true},
    {ENCODING("gzip;q=0, br"), PAGE_FRESH, "Content-Length: 4\r\n", true},
    {ENCODING("identity"), PAGE_FRESH, "Content-Length: 4\r\n", true},
    {"\r\n\r\nGET /metrics" END, PAGE_FRESH, " 200 ", true},
    {"GET /metricsx" END, PAGE_FRESH, " 404 ", false},
    {"GET /" END, PAGE_FRESH, " 200 ", false},
    {"POST /metrics" END, PAGE_FRESH, "405 Method Not Allowed", false},
    {"GET\r\n\r\n", PAGE_FRESH, " 400 ", false},
    {"GET /metrics\r\n\r\n", PAGE_FRESH, " 400 ", false},
    {"GET /-/healthy" END, PAGE_STARTING, " 200 ", false},
    {"GET /-/healthy" END, PAGE_DOWN, " 503 ", false},
    {"GET /-/ready" END, PAGE_STARTING, " 503 ", false},
    {"GET /-/ready" END, PAGE_FRESH, " 200 ", false},
};

TEST_LOOP(a_request_is_answered_once_it_is_whole, ARRAY_SIZE(cases))
{
    CLEANUP(page_release) struct page *page = page_create(cases[_i].state);
    buffer_append_text(&page->text, "a 1\n");
    CLEANUP(buffer_deinit) struct buffer request = {0};
    struct http_answer answer = {0};
    for (const char *next = cases[_i].request; *next; next++) {
        buffer_append(&request, next, 1);
        ck_assert_int_eq(http_answer(request.data, request.size, page, 784111777, &answer),
                         !next[1]);
    }
    assert_contains(answer.head, cases[_i].part);
    assert_contains(answer.head, "\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\n");
    ck_assert_int_eq(answer.body != NULL, cases[_i].has_page);
}

TEST(what_can_never_be_served_is_answered_too)
{
    char request[HTTP_MAX_REQUEST_BYTES + 1] = {0};
    memset(request, 'a', HTTP_MAX_REQUEST_BYTES);
    struct http_answer answer;
    ck_assert(http_answer(request, HTTP_MAX_REQUEST_BYTES, NULL, 0, &answer));
    assert_contains(answer.head, " 431 ");
    ck_assert(http_answer("\x16\x03\x01\x00\xf0", 5, NULL, 0, &answer));
    assert_contains(answer.head, "plain HTTP");
    ck_assert(http_answer("GET /metrics" END, sizeof "GET /metrics" END - 1, NULL, 0, &answer));
    assert_contains(answer.head, " 503 ");
}

TEST(a_page_that_does_not_compress_still_comes_back)
{
    CLEANUP(page_release) struct page *page = page_create(PAGE_FRESH);
    for (uint64_t seed = 1; page->text.size < 100000;)
        buffer_append(&page->text, &(uint64_t){unit_random(&seed)}, 8);
    const struct buffer *gzipped = page_gzipped(page);
    CLEANUP(free) Bytef *text = malloc(page->text.size);
    z_stream stream = {.next_in = (Bytef *)gzipped->data,
                       .avail_in = (uInt)gzipped->size,
                       .next_out = text,
                       .avail_out = (uInt)page->text.size};
    ck_assert_int_eq(inflateInit2(&stream, 31), Z_OK);
    ck_assert_int_eq(inflate(&stream, Z_FINISH), Z_STREAM_END);
    inflateEnd(&stream);
    ck_assert_int_eq(memcmp(text, page->text.data, page->text.size), 0);
}
