#include "model/message.h"

#include <string.h>

void message_deinit(struct message *message)
{
    json_decref(message->body);
    profile_destroy(message->profile);
    *message = (struct message){0};
}

int message_write(json_t *body, const struct profile *profile, struct buffer *out)
{
    CLEANUP(json_decref) json_t *owned = body;
    CLEANUP(buffer_deinit) struct buffer encoded = {0};
    if (profile) {
        profile_encode(profile, &encoded);
        json_t *size = json_integer((json_int_t)encoded.size);
        if (json_object_set_new(owned, "profile_bytes", size) < 0)
            return -ENOMEM;
    }
    if (!owned || encoded.failed)
        return -ENOMEM;
    json_write_line(owned, out);
    buffer_append(out, encoded.data, encoded.size);
    return buffer_status(out);
}

int message_read(struct buffer *in, struct message *out, struct error *err)
{
    const char *end = memchr(buffer_text(in), '\n', MIN(in->size, MESSAGE_MAX_LINE_BYTES));
    if (!end && in->size >= MESSAGE_MAX_LINE_BYTES)
        return error_set(err, -EMSGSIZE, "a message is over %d bytes", MESSAGE_MAX_LINE_BYTES);
    if (!end)
        return -EAGAIN;

    size_t line_bytes = (size_t)(end - in->data) + 1;
    CLEANUP(json_decref) json_t *body = NULL;
    if (json_parse(in->data, line_bytes, &body) == -ENOMEM)
        return error_no_memory(err);
    if (!json_is_object(body))
        return error_set(err, -EBADMSG, "a message is not a JSON object");
    json_int_t profile_bytes = json_get_integer(body, "profile_bytes");
    if (profile_bytes < 0 || profile_bytes > MESSAGE_MAX_PROFILE_BYTES)
        return error_set(err, -EMSGSIZE, "a profile is over %d bytes", MESSAGE_MAX_PROFILE_BYTES);
    if (in->size - line_bytes < (size_t)profile_bytes)
        return -EAGAIN;

    *out = (struct message){0};
    if (profile_bytes > 0) {
        int status = profile_decode(end + 1, (size_t)profile_bytes, &out->profile, err);
        if (status < 0)
            return status;
    }
    out->body = TAKE(body);
    buffer_consume(in, line_bytes + (size_t)profile_bytes);
    return 0;
}
