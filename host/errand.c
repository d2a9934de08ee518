#include "host/errand.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "base/error.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/process.h"

#define KILL_PATIENCE_NS (100 * NS_PER_MS)
#define KILL_STEP_NS (200 * NS_PER_US)

enum {
    ANSWER_FD = STDERR_FILENO + 1
};

/* Closing any copy of a file's descriptor may wait for its mount, so all others go before those. */
static void pathless_close(int kept_fd)
{
    CLEANUP(name_list_deinit) struct name_list descriptors = {0};
    file_list("/proc/self/fd", "*", &descriptors);
    for (size_t i = 0; i < descriptors.count; i++) {
        char link[64];
        char first;
        int fd = (int)strtol(descriptors.names[i], NULL, 10);
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (fd != kept_fd && readlink(link, &first, 1) == 1 && first != '/')
            close(fd);
    }
}

static void descriptors_shed(int to_fd)
{
    pathless_close(to_fd);
    dup2(to_fd, ANSWER_FD);
    process_close_from(ANSWER_FD + 1);
    for (int fd = 0; fd < ANSWER_FD; fd++) {
        close(fd);
        open("/dev/null", O_RDONLY | O_CLOEXEC); /* so that no file takes the number */
    }
}

struct errand errand_start(errand_fn *run, const void *context)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC) < 0)
        return (struct errand){last_errno(), -1};
    CLEANUP(close) int from_fd = ends[0];
    CLEANUP(close) int to_fd = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        descriptors_shed(to_fd);
        _exit(run(context, ANSWER_FD) < 0);
    }
    return pid < 0 ? (struct errand){last_errno(), -1} : (struct errand){pid, fd_take(&from_fd)};
}

int errand_read(struct errand *errand, void *out, size_t size, int64_t deadline_ns)
{
    if (errand->fd < 0)
        return errand->pid < 0 ? errand->pid : -ETIMEDOUT;
    struct pollfd ready = {errand->fd, POLLIN, 0};
    if (TEMP_FAILURE_RETRY(poll(&ready, 1, clock_ms_until(deadline_ns))) > 0)
        return read(errand->fd, out, size) == (ssize_t)size ? 0 : -EPIPE;
    /* A late answer would be taken for the next one. */
    fd_close(&errand->fd);
    return -ETIMEDOUT;
}

int errand_end(struct errand *errand)
{
    pid_t pid = errand->pid;
    errand->pid = 0;
    fd_close(&errand->fd);
    if (pid <= 0)
        return pid < 0 ? pid : -ECHILD;
    /* Waits on NFS and FUSE give way to this signal, but not every wait does. */
    kill(pid, SIGKILL);
    int64_t deadline_ns = clock_monotonic_ns() + KILL_PATIENCE_NS;
    int wait_status;
    pid_t ended;
    while ((ended = waitpid(pid, &wait_status, WNOHANG)) == 0 && clock_ms_until(deadline_ns) > 0)
        clock_sleep(KILL_STEP_NS);
    return ended > 0 ? wait_status : ended < 0 ? last_errno() : -ETIMEDOUT;
}
