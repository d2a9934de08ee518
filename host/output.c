#include "host/output.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "host/file.h"

enum {
    MAX_DRAFT_TRIES = 100
};

struct target {
    char path[PATH_MAX]; /* past any links */
    char folder[PATH_MAX];
    struct stat status; /* zeros if there is no such file yet */
};

static bool target_is_stream(const struct target *target)
{
    return target->status.st_mode && !S_ISREG(target->status.st_mode);
}

static int target_find(const char *path, struct target *out)
{
    *out = (struct target){0};
    if (stat(path, &out->status) < 0 && (errno != ENOENT || !path[0]))
        return last_errno();
    if (S_ISDIR(out->status.st_mode) || text_ends_with(path, "/"))
        return -EISDIR;
    if (out->status.st_mode && eaccess(path, W_OK) < 0)
        return last_errno();
    if (!realpath(path, out->path) && !TEXT_COPY(out->path, path))
        return -ENAMETOOLONG;
    TEXT_COPY(out->folder, out->path);
    TEXT_COPY(out->folder, dirname(out->folder));
    return target_is_stream(out) || eaccess(out->folder, W_OK | X_OK) == 0 ? 0 : last_errno();
}

int output_check(const char *path, struct error *err)
{
    struct target target;
    int status = strcmp(path, "-") == 0 ? 0 : target_find(path, &target);
    return status < 0 ? error_errno(err, status, "cannot write %s", path) : 0;
}

static int stream_write(const char *path, const struct buffer *content)
{
    CLEANUP(close) int fd = open(path, O_WRONLY | O_APPEND | O_CLOEXEC | O_NOCTTY);
    return fd < 0 ? last_errno() : file_write_all(fd, content);
}

static int draft_open(const struct target *target, char *path, size_t size)
{
    mode_t mode = target->status.st_mode ? 0600 : 0666;
    for (int attempt = 0; attempt < MAX_DRAFT_TRIES; attempt++) {
        snprintf(path, size, "%s/.perfgauge-%d-%d", target->folder, (int)getpid(), attempt);
        int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
        if (fd >= 0 || errno != EEXIST)
            return fd < 0 ? last_errno() : fd;
    }
    return -EEXIST;
}

static int target_replace(const struct target *target, const struct buffer *content)
{
    char draft[PATH_MAX + 64];
    CLEANUP(close) int fd = draft_open(target, draft, sizeof draft);
    if (fd < 0)
        return fd;
    if (target->status.st_mode)
        fchmod(fd, target->status.st_mode & 0777);
    int status = file_write_all(fd, content);
    /* A network file system may report a full disk only now. */
    if (status == 0 && fdatasync(fd) < 0 && errno != EINVAL)
        status = last_errno();
    if (status == 0 && rename(draft, target->path) < 0)
        status = last_errno();
    if (status < 0)
        unlink(draft);
    return status;
}

/* Signals wait meanwhile, so that none leaves a draft behind. */
static int file_write(const struct target *target, const struct buffer *content)
{
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &before);
    int status = target_replace(target, content);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return status;
}

bool output_is_descriptor(const char *path)
{
    return text_starts_with(path, "/dev/std") || text_starts_with(path, "/dev/fd/");
}

static int path_write(const char *path, const struct buffer *content)
{
    struct target target;
    int status = target_find(path, &target);
    if (status < 0)
        return status;
    return output_is_descriptor(path) || target_is_stream(&target) ? stream_write(path, content)
                                                                   : file_write(&target, content);
}

int output_write(const char *path, const struct buffer *content, struct error *err)
{
    if (content->failed)
        return error_no_memory(err);
    bool is_standard = strcmp(path, "-") == 0;
    int status = is_standard ? file_write_all(STDOUT_FILENO, content) : path_write(path, content);
    if (status < 0)
        return error_errno(err, status, "cannot write %s", is_standard ? "the result" : path);
    return 0;
}
