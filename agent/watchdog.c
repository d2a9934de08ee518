#include "agent/watchdog.h"

#include <sys/socket.h>

enum {
    LOOKS = 4,
};

int watchdog_open(struct watchdog *watchdog, int64_t now_ns, struct error *err)
{
    *watchdog = (struct watchdog){.fd = -1, .due_ns = now_ns + WATCHDOG_NS / LOOKS};
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, last_errno(), "cannot make a channel to the agent");
    watchdog->fd = ends[0];
    return ends[1];
}

void watchdog_close(struct watchdog *watchdog)
{
    fd_close(&watchdog->fd);
}

bool watchdog_look(struct watchdog *watchdog, int64_t now_ns)
{
    if (now_ns < watchdog->due_ns)
        return false;
    watchdog->due_ns = now_ns + WATCHDOG_NS / LOOKS;
    watchdog->silent_looks++;
    for (char signs[256]; read(watchdog->fd, signs, sizeof signs) > 0;)
        watchdog->silent_looks = 0;
    return watchdog->silent_looks >= LOOKS;
}
