#include "agent/remote.h"

#include <string.h>

#include "host/clock.h"
#include "host/stream.h"

void remote_close(struct remote *remote)
{
    fd_close(&remote->fd);
    buffer_deinit(&remote->in);
}

int remote_open(struct remote *remote, const char *path, json_t *request, struct error *err)
{
    *remote = (struct remote){.fd = -1, .path = path};
    CLEANUP(buffer_deinit) struct buffer out = {0};
    if (message_write(request, NULL, &out) < 0)
        return error_no_memory(err);
    int fd = stream_connect(path, REMOTE_PATIENCE_NS);
    if (fd == -ENOENT || fd == -ECONNREFUSED)
        return error_set(err, -ECONNREFUSED,
                         "no agent is running on %s; start `perfgauge agent` or gmond with the "
                         "module, or name the agent's config with -c",
                         path);
    if (fd == -EAGAIN)
        return error_set(err, -ETIMEDOUT, "the agent on %s does not answer", path);
    if (fd < 0)
        return error_errno(err, fd, "cannot reach the agent on %s", path);
    remote->fd = fd;
    /* If this fails, the agent has hung up, and the reason is in what it sent first. */
    stream_send(fd, out.data, out.size, clock_monotonic_ns() + REMOTE_PATIENCE_NS);
    return 0;
}

static int status_of(const char *error)
{
    if (strcmp(error, "no_data") == 0)
        return -ENODATA;
    if (strcmp(error, "busy") == 0)
        return -EBUSY;
    if (strcmp(error, "bad_config") == 0)
        return -EINVAL;
    return strcmp(error, "denied") == 0 ? -EACCES : -EPROTO;
}

static int answer_check(const json_t *body, struct error *err)
{
    if (strcmp(json_get_text(body, "type"), "error") != 0)
        return 0;
    return error_set(err, status_of(json_get_text(body, "error")), "%s",
                     json_get_text(body, "message"));
}

int remote_receive(struct remote *remote, int64_t patience_ns, struct message *out,
                   struct error *err)
{
    int64_t deadline_ns = clock_monotonic_ns() + patience_ns;
    message_deinit(out);
    int status;
    while ((status = message_read(&remote->in, out, err)) == -EAGAIN) {
        status = stream_receive(remote->fd, &remote->in, deadline_ns);
        if (status == -ETIMEDOUT)
            return error_set(err, status, "the agent on %s does not answer", remote->path);
        if (status == -EPIPE)
            return error_set(err, -ECONNREFUSED, "the agent on %s has stopped", remote->path);
        if (status < 0)
            return error_errno(err, status, "cannot read from %s", remote->path);
    }
    return status < 0 ? status : answer_check(out->body, err);
}

int remote_ask(const char *path, json_t *request, struct message *out, struct error *err)
{
    CLEANUP(remote_close) struct remote remote = REMOTE_CLOSED;
    int status = remote_open(&remote, path, request, err);
    return status < 0 ? status : remote_receive(&remote, REMOTE_PATIENCE_NS, out, err);
}
