#include "profiler/owners.h"

#include <limits.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/clock.h"
#include "host/socket.h"
#include "model/job.h"

/* So that a stopped agent does not hold up the draining of the rings at every batch. */
#define SILENCE_NS (2 * NS_PER_SEC)

static int packet_send(int fd, uint64_t serial, const void *body, size_t size)
{
    struct iovec parts[] = {{&serial, sizeof serial}, {(void *)body, size}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
    return sendmsg(fd, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) < 0 ? last_errno() : 0;
}

/* The size of the body as it was sent, which may be more than `size`. */
static ssize_t packet_receive(int fd, uint64_t *serial, void *body, size_t size)
{
    struct iovec parts[] = {{serial, sizeof *serial}, {body, size}};
    struct msghdr packet = {.msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts)};
    ssize_t length = recvmsg(fd, &packet, MSG_DONTWAIT | MSG_TRUNC);
    if (length < 0)
        return errno == ECONNRESET ? -EPIPE : last_errno();
    if (length == 0)
        return -EPIPE;
    return (size_t)length < sizeof *serial ? -EBADMSG : length - (ssize_t)sizeof *serial;
}

static void discard_late_answers(struct asker *asker)
{
    uint64_t serial;
    while (packet_receive(asker->fd, &serial, NULL, 0) >= 0)
        asker->silent_until_ns = 0;
}

static int await_answer(struct asker *asker, uint64_t *runs, size_t size, int64_t deadline_ns)
{
    for (;;) {
        uint64_t serial = 0;
        ssize_t length = packet_receive(asker->fd, &serial, runs, size);
        if (length >= 0 && serial == asker->serial)
            return (size_t)length == size ? 0 : -EBADMSG;
        if (length >= 0)
            continue;
        if (length != -EAGAIN)
            return (int)length;
        if (clock_monotonic_ns() >= deadline_ns)
            return -ETIMEDOUT;
        socket_wait((struct socket_wait){asker->fd, POLLIN, deadline_ns}, deadline_ns);
    }
}

static int exchange(struct asker *asker, const struct origin *origins, size_t count, uint64_t *runs,
                    int64_t patience_ns)
{
    discard_late_answers(asker);
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns < asker->silent_until_ns)
        return -EBUSY;
    int status = packet_send(asker->fd, ++asker->serial, origins, count * sizeof *origins);
    if (status == 0)
        status = await_answer(asker, runs, count * sizeof *runs, now_ns + patience_ns);
    if (status == -ETIMEDOUT)
        asker->silent_until_ns = clock_monotonic_ns() + SILENCE_NS;
    return status;
}

int owners_ask(struct asker *asker, const struct origin *origins, size_t count, uint64_t *runs,
               int64_t patience_ns)
{
    int status = exchange(asker, origins, count, runs, patience_ns);
    for (size_t i = 0; status < 0 && i < count; i++)
        runs[i] = RUN_UNATTRIBUTED;
    return status;
}

static uint64_t run_of(const struct owners *owners, const struct origin *origin, int64_t now_ns)
{
    bool is_possible = origin->pid >= -1 && origin->pid <= INT_MAX && origin->time_ns >= 0 &&
                       origin->time_ns <= now_ns;
    if (!is_possible || !owners->owner_of)
        return RUN_UNATTRIBUTED;
    return owners->owner_of((pid_t)origin->pid, origin->cgroup_id, origin->time_ns,
                            owners->context);
}

int owners_answer(int fd, const struct owners *owners)
{
    /* Not zeroed, so that only the pages that a question fills are ever touched. */
    CLEANUP(free) struct origin *origins = malloc(OWNERS_MAX_ORIGINS * sizeof *origins);
    CLEANUP(free) uint64_t *runs = malloc(OWNERS_MAX_ORIGINS * sizeof *runs);
    if (!origins || !runs)
        return -ENOMEM;
    uint64_t serial;
    ssize_t size = packet_receive(fd, &serial, origins, OWNERS_MAX_ORIGINS * sizeof *origins);
    if (size < 0)
        return (int)size;
    size_t count = (size_t)size / sizeof *origins;
    if (count > OWNERS_MAX_ORIGINS || count * sizeof *origins != (size_t)size)
        return -EBADMSG;
    if (owners->catch_up)
        owners->catch_up(owners->context);
    int64_t now_ns = clock_monotonic_ns();
    for (size_t i = 0; i < count; i++)
        runs[i] = run_of(owners, &origins[i], now_ns);
    /* If there is no room, the profiler has long stopped waiting. */
    packet_send(fd, serial, runs, count * sizeof *runs);
    return 0;
}
