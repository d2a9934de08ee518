/* The client's side of the control socket, for commands. Calls wait, up to a deadline. */
#pragma once

#include "base/cleanup.h"
#include "model/message.h"

struct remote {
    int fd;
    struct buffer in;
    const char *path;
};

#define REMOTE_CLOSED ((struct remote){.fd = -1})
#define REMOTE_PATIENCE_NS (5 * NS_PER_SEC)
/* For two reloads: each reads the file, and waits for a window to end and for its profile. */
#define RELOAD_PATIENCE_NS (60 * NS_PER_SEC)

/* Connects and sends `request`, which it gives up. -ECONNREFUSED if there is no agent. */
int remote_open(struct remote *remote, const char *path, json_t *request, struct error *err);

/*
 * The next message. An `error` answer comes back as -ENODATA, -EACCES, -EBUSY, -EINVAL or -EPROTO
 * with its text. An agent that has gone is -ECONNREFUSED, and one that is silent is -ETIMEDOUT.
 */
int remote_receive(struct remote *remote, int64_t patience_ns, struct message *out,
                   struct error *err);

void remote_close(struct remote *remote);
DEFINE_VALUE_CLEANUP(remote_close, struct remote)

/* One request and its first answer. */
int remote_ask(const char *path, json_t *request, struct message *out, struct error *err);
