#include <netinet/in.h>

#include "prometheus/clients.h"
#include "tests/unit/unit.h"

#define REQUEST "GET /metrics HTTP/1.1\r\n\r\n"

enum {
    PAGE_BYTES = 1 << 20 /* more than a socket holds */
};

static struct page *page_of(char letter)
{
    struct page *page = page_create(PAGE_FRESH);
    memset(buffer_reserve(&page->text, PAGE_BYTES), letter, PAGE_BYTES);
    buffer_commit(&page->text, PAGE_BYTES);
    return page;
}

static int client_join(struct http_clients *clients, uint32_t host, const char *request)
{
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends), 0);
    ck_assert_int_eq(write(ends[0], request, strlen(request)), strlen(request));
    struct endpoint peer = {0};
    memcpy(&peer.address, &(struct sockaddr_in){AF_INET, .sin_addr = {host}},
           sizeof(struct sockaddr_in));
    http_clients_add(clients, ends[1], &peer);
    return ends[0];
}

static size_t letters_read(struct http_clients *clients, int fd, char letter)
{
    size_t count = 0;
    char bytes[1 << 16];
    for (ssize_t size; (size = read(fd, bytes, sizeof bytes)) != 0;) {
        ck_assert(size > 0 || errno == EAGAIN);
        for (ssize_t i = 0; i < size; i++)
            count += bytes[i] == letter;
        event_base_loop(clients->loop, EVLOOP_NONBLOCK);
    }
    return count;
}

TEST(a_slow_scrape_keeps_its_page_and_its_place_while_another_host_crowds_in)
{
    struct http_clients clients = {event_base_new(), .page = page_of('#')};
    CLEANUP(close) int scraper = client_join(&clients, 1, REQUEST);
    page_release(clients.page);
    clients.page = page_of('@');
    int crowd[100];
    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        crowd[i] = client_join(&clients, 2, i % 2 ? REQUEST : "GET /");
    ck_assert_int_eq(clients.count, CLIENTS_MAX);
    ck_assert_int_eq(clients.cut_off, ARRAY_SIZE(crowd) + 1 - CLIENTS_MAX);
    ck_assert_int_eq(letters_read(&clients, scraper, '#'), PAGE_BYTES);
    CLEANUP(close) int next = client_join(&clients, 2, REQUEST);
    ck_assert_int_eq(letters_read(&clients, next, '@'), PAGE_BYTES);

    for (size_t i = 0; i < ARRAY_SIZE(crowd); i++)
        close(crowd[i]);
    fd_close(&scraper);
    fd_close(&next);
    event_base_dispatch(clients.loop);
    ck_assert_int_eq(clients.count, 0);
    ck_assert_int_eq(clients.page->references, 1);
    http_clients_deinit(&clients);
    event_base_free(clients.loop);
}
