/*
 * What our processes say to each other: a JSON object on one line. If it has "profile_bytes": N,
 * then N bytes of an encoded profile follow the line. docs/socket.md lists the messages.
 */
#pragma once

#include "base/cleanup.h"
#include "model/json.h"

enum {
    MESSAGE_MAX_LINE_BYTES = 1 << 20,
    MESSAGE_MAX_PROFILE_BYTES = 8 << 20,
};

struct message {
    json_t *body;
    struct profile *profile; /* or NULL */
};

void message_deinit(struct message *message);
DEFINE_VALUE_CLEANUP(message_deinit, struct message)

/* Appends a message and gives up `body`. A NULL body, from a failed json_pack(), is -ENOMEM. */
int message_write(json_t *body, const struct profile *profile, struct buffer *out);

/* Takes the first message off `in`. -EAGAIN until it is whole; other errors end the stream. */
int message_read(struct buffer *in, struct message *out, struct error *err);
