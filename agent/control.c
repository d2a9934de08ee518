#include "agent/control.h"

#include <sys/queue.h>

#include "agent/loop.h"
#include "host/stream.h"

enum {
    MAX_REQUEST_BYTES = 4096,
    MAX_QUEUED_MESSAGES = 4, /* the greeting, the last window, and two new ones */
    MAX_CLIENTS_PER_USER = 8,
    /* Trusted or not, so that users cannot lock gmond out. */
    MAX_CLIENTS_PER_CLASS = CONTROL_MAX_CLIENTS / 2,
};
#define REQUEST_PATIENCE_NS (5 * NS_PER_SEC)
#define ACCEPT_REST_NS (100 * NS_PER_MS)

struct client {
    LIST_ENTRY(client) link;
    struct control *control;
    struct session session;
    int fd;
    struct event *readable;
    struct event *writable;
    struct event *deadline;
    struct buffer in;
    struct buffer out;
    int queued_messages;
    bool has_asked;
    bool is_kept;
};

struct control {
    struct event_base *loop;
    struct control_handler handler;
    struct event *acceptable;
    struct event *rested;
    LIST_HEAD(, client) clients;
};

static void client_destroy(struct client *client)
{
    struct control_handler *handler = &client->control->handler;
    handler->on_close(client, handler->context);
    LIST_REMOVE(client, link);
    event_discard(client->readable);
    event_discard(client->writable);
    event_discard(client->deadline);
    fd_close(&client->fd);
    buffer_deinit(&client->in);
    buffer_deinit(&client->out);
    free(client);
}

static void on_deadline(int fd UNUSED, short what UNUSED, void *client)
{
    client_destroy(client);
}

/* False if the connection is broken. */
static bool client_flush(struct client *client)
{
    ssize_t sent =
        send(client->fd, client->out.data, client->out.size, MSG_NOSIGNAL | MSG_DONTWAIT);
    if (sent < 0)
        return errno == EAGAIN || errno == EINTR;
    buffer_consume(&client->out, (size_t)sent);
    return true;
}

static void on_writable(int fd UNUSED, short what UNUSED, void *context)
{
    struct client *client = context;
    if (!client_flush(client) || (client->out.size == 0 && !client->is_kept)) {
        client_destroy(client);
    } else if (client->out.size == 0) {
        buffer_deinit(&client->out);
        client->queued_messages = 0;
        event_del(client->writable);
    }
}

void client_send(struct client *client, json_t *body, const struct profile *profile)
{
    if (++client->queued_messages > MAX_QUEUED_MESSAGES) {
        json_decref(body);
        event_active(client->deadline, EV_TIMEOUT, 0);
    } else if (message_write(body, profile, &client->out) < 0 ||
               event_add(client->writable, NULL) < 0) {
        event_active(client->deadline, EV_TIMEOUT, 0);
    }
}

void client_send_error(struct client *client, const char *code, const char *message)
{
    client_send(
        client,
        json_pack("{ss ss so}", "type", "error", "error", code, "message", json_from_text(message)),
        NULL);
}

void client_allow(struct client *client, int64_t patience_ns)
{
    timer_start(client->deadline, patience_ns);
}

void client_keep(struct client *client)
{
    client->is_kept = true;
    event_del(client->deadline);
}

struct session *client_session(struct client *client)
{
    return &client->session;
}

static void request_take(struct client *client)
{
    CLEANUP(message_deinit) struct message request = {0};
    struct error err = {"a request is at most 4 KB"};
    int status =
        client->in.size > MAX_REQUEST_BYTES ? -EMSGSIZE : message_read(&client->in, &request, &err);
    if (status == -EAGAIN)
        return;
    client->has_asked = true;
    buffer_deinit(&client->in);
    struct control_handler *handler = &client->control->handler;
    if (status < 0)
        client_send_error(client, "bad_request", err.message);
    else
        handler->on_request(client, request.body, handler->context);
    if (!client->is_kept)
        event_del(client->readable);
}

static void on_readable(int fd, short what UNUSED, void *context)
{
    struct client *client = context;
    int status = stream_receive(fd, &client->in, 0);
    if (status == -ETIMEDOUT)
        return;
    /* A connection carries one request, so anything after it ends the connection too. */
    if (status < 0 || client->has_asked)
        client_destroy(client);
    else
        request_take(client);
}

static bool has_room_for(const struct control *control, const struct peer *peer, bool is_trusted)
{
    int of_class = 0;
    int of_user = 0;
    const struct client *client;
    LIST_FOREACH(client, &control->clients, link) {
        of_class += client->session.is_trusted == is_trusted;
        of_user += client->session.peer.credentials.uid == peer->credentials.uid;
    }
    return of_class < MAX_CLIENTS_PER_CLASS && (is_trusted || of_user < MAX_CLIENTS_PER_USER);
}

static void client_start(struct client *client)
{
    struct event_base *loop = client->control->loop;
    client->readable = event_new(loop, client->fd, EV_READ | EV_PERSIST, on_readable, client);
    client->writable = event_new(loop, client->fd, EV_WRITE | EV_PERSIST, on_writable, client);
    client->deadline = evtimer_new(loop, on_deadline, client);
    if (!client->readable || !client->writable || !client->deadline ||
        event_add(client->readable, NULL) < 0 ||
        timer_start(client->deadline, REQUEST_PATIENCE_NS) < 0)
        client_destroy(client);
}

static void client_admit(struct control *control, int connection_fd)
{
    static const char busy[] =
        "{\"type\":\"error\",\"error\":\"busy\",\"message\":\"too many connections\"}\n";
    CLEANUP(close) int fd = connection_fd;
    struct peer peer;
    if (peer_identify(fd, &peer) < 0)
        return;
    bool is_trusted = access_admits(control->handler.trusted, &peer);
    struct client *client =
        has_room_for(control, &peer, is_trusted) ? calloc(1, sizeof *client) : NULL;
    if (!client) {
        stream_send(fd, busy, sizeof busy - 1, 0);
        return;
    }
    client->control = control;
    client->session.peer = peer;
    client->session.is_trusted = is_trusted;
    client->fd = fd_take(&fd);
    LIST_INSERT_HEAD(&control->clients, client, link);
    client_start(client);
}

static void on_rested(int fd UNUSED, short what UNUSED, void *context)
{
    const struct control *control = context;
    event_add(control->acceptable, NULL);
}

static void on_acceptable(int fd, short what UNUSED, void *context)
{
    struct control *control = context;
    int connection_fd = accept4(fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
    if (connection_fd >= 0) {
        client_admit(control, connection_fd);
    } else if (errno != EAGAIN) {
        /* Out of descriptors, the socket stays readable and the loop would spin. */
        event_del(control->acceptable);
        timer_start(control->rested, ACCEPT_REST_NS);
    }
}

int control_create(struct event_base *loop, int fd, struct control_handler handler,
                   struct control **out, struct error *err)
{
    struct control *control = calloc(1, sizeof *control);
    if (!control)
        return error_no_memory(err);
    control->loop = loop;
    control->handler = handler;
    control->acceptable = event_new(loop, fd, EV_READ | EV_PERSIST, on_acceptable, control);
    control->rested = evtimer_new(loop, on_rested, control);
    if (!control->acceptable || !control->rested || event_add(control->acceptable, NULL) < 0) {
        control_destroy(control);
        return error_no_memory(err);
    }
    *out = control;
    return 0;
}

void control_move(struct control *control, int fd)
{
    event_del(control->acceptable);
    event_assign(control->acceptable, control->loop, fd, EV_READ | EV_PERSIST, on_acceptable,
                 control);
    if (event_add(control->acceptable, NULL) < 0)
        timer_start(control->rested, ACCEPT_REST_NS);
}

void control_destroy(struct control *control)
{
    if (!control)
        return;
    for (struct client *client = control_next(control, NULL), *next; client; client = next) {
        next = control_next(control, client);
        client_flush(client);
        client_destroy(client);
    }
    event_discard(control->acceptable);
    event_discard(control->rested);
    free(control);
}

struct client *control_next(const struct control *control, const struct client *client)
{
    if (!control)
        return NULL;
    return client ? LIST_NEXT(client, link) : LIST_FIRST(&control->clients);
}
