#include "host/errand.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/clock.h"

enum {
    KILL_PATIENCE_MS = 100
};

int errand_ask(bool (*ask)(const void *context), const void *context, int64_t deadline_ns)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return last_errno();
    CLEANUP(close) int from_child = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        bool answer = ask(context);
        _exit(write(ends[1], &answer, sizeof answer) < 0);
    }
    int status = pid < 0 ? last_errno() : 0;
    close(ends[1]);
    if (status < 0)
        return status;
    bool answer = false;
    struct pollfd ready = {from_child, POLLIN, 0};
    bool has_answered = poll(&ready, 1, clock_ms_until(deadline_ns)) > 0 &&
                        read(from_child, &answer, sizeof answer) == sizeof answer;
    /* Waits on NFS and FUSE give way to this signal, but not every wait does. */
    kill(pid, SIGKILL);
    bool has_ended = has_answered || poll(&ready, 1, KILL_PATIENCE_MS) > 0;
    waitpid(pid, NULL, has_ended ? 0 : WNOHANG);
    return has_answered ? answer : -ETIMEDOUT;
}
