/*
 * The connections of the control socket, within the limits in docs/socket.md. No client can make
 * the loop wait. What the requests mean is up to the handler.
 */
#pragma once

#include <event2/event.h>

#include "agent/access.h"
#include "model/message.h"

enum {
    CONTROL_MAX_CLIENTS = 64
};

struct control;
struct client;

/* What is known about a connection. The handler sets all but the first two, and may revise the
 * second. */
struct session {
    struct peer peer;
    bool is_trusted;
    bool is_subscriber;
    bool wants_profile;
    bool is_gmond;
    int64_t unconfirmed_until_ns; /* the end of a pause that it has yet to be told of, or 0 */
    uint64_t awaited_reload;      /* the number of the one that it has asked for, or 0 */
};

struct control_handler {
    const struct access_list *trusted;
    void (*on_request)(struct client *client, const json_t *request, void *context);
    void (*on_close)(struct client *client, void *context);
    void *context;
};

/* Serves the listening socket `fd`, which it does not own. */
int control_create(struct event_base *loop, int fd, struct control_handler handler,
                   struct control **out, struct error *err);

/* Accepts on `fd` from now on, and keeps the clients. Close the old one afterwards. */
void control_move(struct control *control, int fd);

/* Gives answers that are still queued one last chance. */
void control_destroy(struct control *control);

/* Walks the clients: start with NULL. Sending does not disturb the walk. */
struct client *control_next(const struct control *control, const struct client *client);

struct session *client_session(struct client *client);

/* Queues a message and gives up `body`. A client that cannot take it is dropped later. */
void client_send(struct client *client, json_t *body, const struct profile *profile);
void client_send_error(struct client *client, const char *code, const char *message);

/* Gives an answer that takes a while this long from now to be sent. */
void client_allow(struct client *client, int64_t patience_ns);

/* Keeps the connection open after the answer, until the client closes it. */
void client_keep(struct client *client);
