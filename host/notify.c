#include "host/notify.h"

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "base/log.h"
#include "base/macros.h"
#include "base/text.h"
#include "host/clock.h"

static struct endpoint manager_parse(const char *text)
{
    struct endpoint out;
    if ((text[0] != '/' && text[0] != '@') || endpoint_from_path(text, &out) < 0) {
        log_warning("NOTIFY_SOCKET is not the address of a unix socket, and is ignored");
        return (struct endpoint){0};
    }
    if (text[0] == '@') {
        /* Every byte of an abstract address counts, so it has no padding. */
        ((struct sockaddr_un *)&out.address)->sun_path[0] = '\0';
        out.size = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(text));
    }
    return out;
}

static int64_t watchdog_read_ns(void)
{
    const char *period = getenv("WATCHDOG_USEC");
    const char *owner = getenv("WATCHDOG_PID");
    uint64_t number;
    if (owner && (text_parse_u64(owner, &number) < 0 || number != (uint64_t)getpid()))
        return 0;
    if (!period || text_parse_u64(period, &number) < 0 || number > INT64_MAX / NS_PER_US)
        return 0;
    return (int64_t)number * NS_PER_US;
}

struct notifier notifier_from_environment(void)
{
    struct notifier notifier = {.watchdog_ns = watchdog_read_ns()};
    const char *address = getenv("NOTIFY_SOCKET");
    if (address && address[0])
        notifier.manager = manager_parse(address);
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    unsetenv("WATCHDOG_PID");
    return notifier;
}

struct notifier notifier_for_keeper(int fd, int64_t watchdog_ns)
{
    return (struct notifier){.keeper_fd = fd, .watchdog_ns = watchdog_ns};
}

/* A socket for each message, because a manager that executes itself again has a new one. */
static bool message_send(const struct notifier *notifier, const char *text)
{
    if (notifier->manager.size == 0)
        return true;
    CLEANUP(close) int fd = socket_connect(&notifier->manager, SOCK_DGRAM);
    return fd >= 0 && socket_send(fd, text, strlen(text)) >= 0;
}

static void state_flush(struct notifier *notifier)
{
    if (notifier->unsent[0] && message_send(notifier, notifier->unsent))
        notifier->unsent[0] = '\0';
}

void notifier_ready(struct notifier *notifier, const char *status)
{
    char line[sizeof notifier->unsent - 32];
    TEXT_COPY(line, status);
    /* Another line would be another assignment. */
    snprintf(notifier->unsent, sizeof notifier->unsent, "READY=1\nSTATUS=%.*s",
             (int)strcspn(line, "\r\n"), line);
    state_flush(notifier);
}

void notifier_reloading(struct notifier *notifier)
{
    snprintf(notifier->unsent, sizeof notifier->unsent, "RELOADING=1\nMONOTONIC_USEC=%" PRId64,
             clock_monotonic_ns() / NS_PER_US);
    state_flush(notifier);
}

void notifier_stopping(struct notifier *notifier)
{
    TEXT_COPY(notifier->unsent, "STOPPING=1\nSTATUS=storing the last window");
    state_flush(notifier);
}

static bool watchdog_feed(const struct notifier *notifier)
{
    static const char sign[] = "WATCHDOG=1";
    if (!notifier->keeper_fd)
        return message_send(notifier, sign);
    /* A keeper that has no room has signs enough, and one that has gone needs none. */
    socket_send(notifier->keeper_fd, sign, sizeof sign - 1);
    return true;
}

void notifier_tick(struct notifier *notifier, bool is_healthy)
{
    state_flush(notifier);
    int64_t now_ns = clock_monotonic_ns();
    bool is_due = !notifier->fed_ns || now_ns - notifier->fed_ns >= notifier->watchdog_ns / 4;
    if (notifier->watchdog_ns && is_healthy && is_due && watchdog_feed(notifier))
        notifier->fed_ns = now_ns;
}

bool notifier_may_rest(const struct notifier *notifier, int64_t duration_ns)
{
    return !notifier->unsent[0] &&
           (!notifier->watchdog_ns || duration_ns <= notifier->watchdog_ns / 4);
}
