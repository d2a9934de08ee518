/* A server of the test's own, on loopback or in the scratch folder, that reads when told to. */
#pragma once

#include "base/buffer.h"
#include "host/socket.h"

struct server {
    int type;
    struct endpoint endpoint;
    char address[160]; /* as in the config */
    int fd;
    int client_fd;
    struct buffer received;
};

/* `scheme` is udp, tcp, unixgram or unixstream. It starts at once, on a free port. */
void server_init(struct server *server, const char *scheme);
void server_deinit_at_exit(struct server *server);

/* It comes back at the same address. */
void server_stop(struct server *server);
void server_start(struct server *server);

/* Takes what has come, checking each packet's size and end. Returns all so far. */
const char *server_read(struct server *server);
