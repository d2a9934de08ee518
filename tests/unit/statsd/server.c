#include "tests/unit/statsd/server.h"

#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "base/text.h"
#include "host/resolver.h"
#include "tests/unit/unit.h"

void server_init(struct server *server, const char *scheme)
{
    bool is_stream = strcmp(scheme, "tcp") == 0 || text_ends_with(scheme, "stream");
    *server = (struct server){.type = is_stream ? SOCK_STREAM : SOCK_DGRAM, .client_fd = -1};
    if (text_starts_with(scheme, "unix")) {
        CLEANUP(free) char *folder = getcwd(NULL, 0);
        char path[100];
        snprintf(path, sizeof path, "%s/%s", folder, scheme);
        ck_assert_int_eq(endpoint_from_path(path, &server->endpoint), 0);
        scheme = "unix";
    } else {
        struct endpoints loopback;
        ck_assert_int_eq(resolve_literal("127.0.0.1", 0, &loopback), 0);
        server->endpoint = loopback.items[0];
    }
    server_start(server);
    socklen_t size = server->endpoint.size;
    getsockname(server->fd, (struct sockaddr *)&server->endpoint.address, &size);
    snprintf(server->address, sizeof server->address, "%s://%s", scheme,
             endpoint_describe(&server->endpoint).text);
}

void server_deinit_at_exit(struct server *server)
{
    server_stop(server);
    buffer_deinit(&server->received);
}

void server_stop(struct server *server)
{
    fd_close(&server->client_fd);
    fd_close(&server->fd);
    if (server->endpoint.address.ss_family == AF_UNIX)
        unlink(((struct sockaddr_un *)&server->endpoint.address)->sun_path);
}

void server_start(struct server *server)
{
    const struct endpoint *endpoint = &server->endpoint;
    int on = 1;
    server->fd = socket(endpoint->address.ss_family, server->type | SOCK_NONBLOCK, 0);
    if (server->type == SOCK_STREAM)
        setsockopt(server->fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    ck_assert_int_eq(bind(server->fd, (struct sockaddr *)&endpoint->address, endpoint->size), 0);
    ck_assert(server->type == SOCK_DGRAM || listen(server->fd, 4) == 0);
}

const char *server_read(struct server *server)
{
    if (server->type == SOCK_STREAM && server->client_fd < 0)
        server->client_fd = accept(server->fd, NULL, NULL);
    int fd = server->type == SOCK_STREAM ? server->client_fd : server->fd;
    char bytes[8192];
    for (ssize_t count; fd >= 0 && (count = recv(fd, bytes, sizeof bytes, MSG_DONTWAIT)) > 0;) {
        ck_assert(server->type == SOCK_STREAM || (count <= 1432 && bytes[count - 1] == '\n'));
        buffer_append(&server->received, bytes, count);
    }
    return buffer_text(&server->received);
}
