#include "host/resolver.h"

#include <netdb.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/eventfd.h>

#include "base/text.h"
#include "host/thread.h"

struct lookup {
    atomic_int references; /* the owner's and the thread's */
    atomic_bool has_ended; /* hands `found` and `failure` from the thread to the owner */
    int fd;
    char host[RESOLVER_MAX_HOST + 1];
    uint16_t port;
    struct endpoints found;
    int failure; /* of getaddrinfo() */
};

static int resolve(const char *host, uint16_t port, int flags, struct endpoints *out)
{
    char service[8];
    snprintf(service, sizeof service, "%u", port);
    /* Any one socket type will do: without it, each address comes three times. */
    struct addrinfo hints = {.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_DGRAM};
    struct addrinfo *first = NULL;
    int failure = getaddrinfo(host, service, &hints, &first);
    if (failure)
        return failure;
    *out = (struct endpoints){0};
    for (const struct addrinfo *next = first; next && out->count < ARRAY_SIZE(out->items);
         next = next->ai_next) {
        struct endpoint *endpoint = &out->items[out->count++];
        endpoint->size = next->ai_addrlen;
        memcpy(&endpoint->address, next->ai_addr, next->ai_addrlen);
    }
    freeaddrinfo(first);
    return 0;
}

int resolve_literal(const char *host, uint16_t port, struct endpoints *out)
{
    return resolve(host, port, AI_NUMERICHOST, out) ? -EINVAL : 0;
}

void lookup_abandon(struct lookup *lookup)
{
    if (!lookup || atomic_fetch_sub(&lookup->references, 1) > 1)
        return;
    fd_close(&lookup->fd);
    free(lookup);
}

static void *lookup_run(void *argument)
{
    struct lookup *lookup = argument;
    lookup->failure = resolve(lookup->host, lookup->port, 0, &lookup->found);
    atomic_store(&lookup->has_ended, true);
    eventfd_write(lookup->fd, 1);
    lookup_abandon(lookup);
    return NULL;
}

static int lookup_spawn(struct lookup *lookup)
{
    atomic_fetch_add(&lookup->references, 1);
    pthread_t thread;
    int status = thread_start_without_signals(&thread, NULL, lookup_run, lookup);
    if (status < 0)
        atomic_fetch_sub(&lookup->references, 1);
    else
        pthread_detach(thread);
    return status;
}

int lookup_start(const char *host, uint16_t port, struct lookup **out, struct error *err)
{
    CLEANUP(lookup_abandon) struct lookup *lookup = calloc(1, sizeof *lookup);
    if (!lookup)
        return error_no_memory(err);
    atomic_init(&lookup->references, 1);
    lookup->port = port;
    lookup->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int status = lookup->fd < 0 ? last_errno() : 0;
    if (status == 0)
        status = TEXT_COPY(lookup->host, host) ? lookup_spawn(lookup) : -ENAMETOOLONG;
    if (status < 0)
        return error_errno(err, status, "cannot start to look up %s", host);
    *out = TAKE(lookup);
    return 0;
}

int lookup_fd(const struct lookup *lookup)
{
    return lookup->fd;
}

int lookup_result(const struct lookup *lookup, struct endpoints *out, struct error *err)
{
    if (!atomic_load(&lookup->has_ended))
        return -EINPROGRESS;
    if (lookup->failure)
        return error_set(err, -ENOENT,
                         "cannot resolve %s: %s; check the name and DNS, or give an IP address",
                         lookup->host, gai_strerror(lookup->failure));
    *out = lookup->found;
    return 0;
}
