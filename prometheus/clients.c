#include "prometheus/clients.h"

#include <netinet/in.h>
#include <string.h>

#include "base/error.h"
#include "base/hash.h"
#include "host/clock.h"
#include "prometheus/http.h"

#define REQUEST_LIMIT_NS (5 * NS_PER_SEC)
#define ANSWER_LIMIT_NS (10 * NS_PER_SEC)

enum {
    READ_BYTES = 1024
};

enum stage {
    STAGE_READING,
    STAGE_WRITING,
    STAGE_PARTING, /* until the peer closes, so that what it has not read still counts here */
};

struct http_client {
    struct http_clients *clients;
    int fd;
    uint64_t host; /* a hash of the peer's address */
    enum stage stage;
    int64_t deadline_ns;
    struct event *wakeup;
    struct buffer request;
    size_t bytes_read;
    struct http_answer answer;
    struct page *page; /* retained while the answer points into it */
    size_t bytes_sent;
};

static void client_close(struct http_client *client)
{
    struct http_clients *clients = client->clients;
    size_t kept = 0;
    for (size_t i = 0; i < clients->count; i++)
        if (clients->all[i] != client)
            clients->all[kept++] = clients->all[i];
    clients->count = kept;
    if (client->wakeup)
        event_free(client->wakeup);
    close(client->fd);
    buffer_deinit(&client->request);
    page_release(client->page);
    free(client);
}

static bool client_is_served(const struct http_client *client)
{
    return client->stage == STAGE_PARTING && socket_is_acknowledged(client->fd);
}

/* With a reset, or the kernel would hold the unsent bytes for minutes. */
static void client_cut_off(struct http_client *client)
{
    if (!client_is_served(client)) {
        struct linger reset = {.l_onoff = 1};
        setsockopt(client->fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
        client->clients->cut_off++;
    }
    client_close(client);
}

/* Each step returns 0 to be called again, -EAGAIN to wait, or another error to close. */
static int request_read(struct http_client *client)
{
    struct buffer *request = &client->request;
    size_t room = MIN((size_t)READ_BYTES, HTTP_MAX_REQUEST_BYTES - request->size);
    char *end = buffer_reserve(request, room);
    ssize_t size = end ? recv(client->fd, end, room, 0) : 0;
    if (size <= 0)
        return size < 0 ? last_errno() : -EPIPE;
    buffer_commit(request, (size_t)size);
    struct page *page = client->clients->page;
    time_t now = clock_wall_ns() / NS_PER_SEC;
    if (!http_answer(request->data, request->size, page, now, &client->answer))
        return 0;
    buffer_deinit(request);
    client->page = client->answer.body ? page_retain(page) : NULL;
    client->clients->scrapes += client->answer.is_scrape;
    client->stage = STAGE_WRITING;
    client->deadline_ns = clock_monotonic_ns() + ANSWER_LIMIT_NS;
    return 0;
}

static int answer_write(struct http_client *client)
{
    const struct http_answer *answer = &client->answer;
    size_t sent = client->bytes_sent;
    size_t total = answer->head_size + (answer->body ? answer->body->size : 0);
    if (sent == total) {
        page_release(TAKE(client->page));
        client->stage = STAGE_PARTING;
        return shutdown(client->fd, SHUT_WR) < 0 ? last_errno() : 0;
    }
    ssize_t size =
        sent < answer->head_size || !answer->body
            ? socket_send(client->fd, answer->head + sent, answer->head_size - sent)
            : socket_send(client->fd, answer->body->data + sent - answer->head_size, total - sent);
    client->bytes_sent += (size_t)MAX(size, 0);
    return (int)MIN(size, 0);
}

/* A close with a body unread would reset the connection, and the answer could be lost. */
static int rest_discard(struct http_client *client)
{
    char bytes[READ_BYTES];
    ssize_t size = recv(client->fd, bytes, sizeof bytes, 0);
    if (size <= 0)
        return size < 0 ? last_errno() : -EPIPE;
    client->bytes_read += (size_t)size;
    return client->bytes_read > HTTP_MAX_REQUEST_BYTES ? -EMSGSIZE : 0;
}

static int client_step(struct http_client *client)
{
    if (client->stage == STAGE_READING)
        return request_read(client);
    return client->stage == STAGE_WRITING ? answer_write(client) : rest_discard(client);
}

static void on_wakeup(int fd, short what UNUSED, void *context)
{
    struct http_client *client = context;
    int status = 0;
    while (status == 0)
        status = client_step(client);
    int64_t left_ns = client->deadline_ns - clock_monotonic_ns();
    if (status == -EAGAIN && left_ns <= 0) {
        client_cut_off(client);
        return;
    }
    struct timeval left = clock_timeval(MAX(left_ns, 0));
    event_assign(client->wakeup, client->clients->loop, fd,
                 client->stage == STAGE_WRITING ? EV_WRITE : EV_READ, on_wakeup, client);
    if (status != -EAGAIN || event_add(client->wakeup, &left) < 0)
        client_close(client);
}

static size_t host_count(const struct http_clients *clients, uint64_t host)
{
    size_t count = 0;
    for (size_t i = 0; i < clients->count; i++)
        count += clients->all[i]->host == host;
    return count;
}

/* The oldest of the host that has the most, so that one host cannot push out another's scrape. */
static struct http_client *victim_choose(const struct http_clients *clients)
{
    struct http_client *victim = clients->all[0];
    size_t most = 0;
    for (size_t i = 0; i < clients->count; i++) {
        size_t count = host_count(clients, clients->all[i]->host);
        if (count > most) {
            victim = clients->all[i];
            most = count;
        }
    }
    return victim;
}

static uint64_t host_of(const struct endpoint *peer)
{
    const struct sockaddr_in *four = (const void *)&peer->address;
    const struct sockaddr_in6 *six = (const void *)&peer->address;
    return peer->address.ss_family == AF_INET6
               ? hash_bytes(&six->sin6_addr, sizeof six->sin6_addr, 0)
               : hash_bytes(&four->sin_addr, sizeof four->sin_addr, 0);
}

void http_clients_add(struct http_clients *clients, int fd, const struct endpoint *peer)
{
    if (clients->count == CLIENTS_MAX)
        client_cut_off(victim_choose(clients));
    struct http_client *client = malloc(sizeof *client);
    if (!client) {
        close(fd);
        return;
    }
    *client = (struct http_client){clients, fd, host_of(peer), STAGE_READING,
                                   .deadline_ns = clock_monotonic_ns() + REQUEST_LIMIT_NS};
    clients->all[clients->count++] = client;
    client->wakeup = event_new(clients->loop, fd, EV_READ, on_wakeup, client);
    if (client->wakeup)
        on_wakeup(fd, EV_READ, client);
    else
        client_close(client);
}

void http_clients_deinit(struct http_clients *clients)
{
    while (clients->count > 0)
        client_close(clients->all[0]);
    page_release(TAKE(clients->page));
}
