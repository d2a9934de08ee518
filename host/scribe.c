#include "host/scribe.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "host/output.h"
#include "host/stream.h"

/* Not SIGKILL, which would not wait for a draft to be renamed or removed. */
#define PARENT_GONE_SIGNAL SIGRTMAX

struct verdict {
    int status;
    struct error err;
};

static int all_receive(int fd, void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = TEMP_FAILURE_RETRY(recv(fd, (char *)out + done, size - done, 0));
        if (count <= 0)
            return -EPIPE;
        done += (size_t)count;
    }
    return 0;
}

/* The size comes first, so that a parent that dies halfway leaves no file. */
static int content_save(int fd, const char *path, scribe_save_fn *save, struct error *err)
{
    size_t size = 0;
    int status = all_receive(fd, &size, sizeof size);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    char *room = buffer_reserve(&content, size);
    if (!room)
        return error_no_memory(err);
    if (status < 0 || all_receive(fd, room, size) < 0)
        return error_set(err, -EIO, "cannot write %s: not all of it has come", path);
    buffer_commit(&content, size);
    return save(path, &content, err);
}

__attribute__((noreturn)) static void child_run(int fd, const char *path, scribe_save_fn *save)
{
    sigset_t gone;
    sigemptyset(&gone);
    sigaddset(&gone, PARENT_GONE_SIGNAL);
    signal(PARENT_GONE_SIGNAL, SIG_DFL);
    sigprocmask(SIG_UNBLOCK, &gone, NULL);
    prctl(PR_SET_PDEATHSIG, PARENT_GONE_SIGNAL); /* a pipe may keep us waiting for ever */
    prctl(PR_SET_NAME, "perfgauge-save");
    struct verdict verdict = {0};
    verdict.status = content_save(fd, path, save, &verdict.err);
    _exit(stream_send(fd, &verdict, sizeof verdict, INT64_MAX) < 0);
}

static pid_t child_start(const int ends[2], const char *path, scribe_save_fn *save)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    pid_t pid = fork();
    if (pid == 0) {
        close(ends[0]);
        child_run(ends[1], path, save);
    }
    pid = pid < 0 ? last_errno() : pid;
    sigprocmask(SIG_SETMASK, &before, NULL);
    return pid;
}

int scribe_start(struct scribe *scribe, const char *path, scribe_save_fn *save, struct error *err)
{
    *scribe = (struct scribe){.path = path};
    if (strcmp(path, "-") == 0)
        return 0;
    int ends[2] = {-1, -1};
    pid_t pid = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0
                    ? last_errno()
                    : child_start(ends, path, save);
    fd_close(&ends[1]);
    if (pid < 0) {
        fd_close(&ends[0]);
        return error_errno(err, pid, "cannot start the process that writes %s", path);
    }
    *scribe = (struct scribe){path, pid, ends[0]};
    return 0;
}

int scribe_write(struct scribe *scribe, const struct buffer *content, struct error *err)
{
    if (!scribe->pid)
        return output_write(scribe->path, content, err);
    if (content->failed)
        return error_no_memory(err);
    /* If sending fails, the verdict says why. */
    if (stream_send(scribe->fd, &content->size, sizeof content->size, INT64_MAX) < 0 ||
        stream_send(scribe->fd, content->data, content->size, INT64_MAX) < 0)
        shutdown(scribe->fd, SHUT_WR);
    struct verdict verdict;
    int status = all_receive(scribe->fd, &verdict, sizeof verdict);
    scribe_deinit(scribe);
    if (status < 0)
        return error_set(err, -EIO, "the process that writes %s was killed", scribe->path);
    /* As if we had written to the pipe ourselves. */
    if (verdict.status == -EPIPE)
        raise(SIGPIPE);
    return verdict.status < 0 ? error_set(err, verdict.status, "%s", verdict.err.message) : 0;
}

void scribe_deinit(struct scribe *scribe)
{
    if (!scribe->pid)
        return;
    fd_close(&scribe->fd);
    TEMP_FAILURE_RETRY(waitpid(scribe->pid, NULL, 0));
    scribe->pid = 0;
}
