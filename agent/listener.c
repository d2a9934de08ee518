#include "agent/listener.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/file.h"
#include "host/stream.h"

static int explain_no_socket(const char *path, int status, struct error *err)
{
    return error_set(err, status,
                     "cannot create the socket %s (%s); run as root, or set `socket` in the config "
                     "to a path that this user can write",
                     path, strerror(-status));
}

int listener_could_open(const char *path, struct error *err)
{
    char copy[PATH_MAX];
    TEXT_COPY(copy, path);
    char *folder = dirname(copy);
    while (access(folder, F_OK) < 0 && errno == ENOENT && strlen(folder) > 1)
        folder = dirname(folder);
    return access(folder, W_OK | X_OK) < 0 ? explain_no_socket(path, last_errno(), err) : 0;
}

static int lock_file_open(const char *path, struct error *err)
{
    char lock_path[PATH_MAX];
    snprintf(lock_path, sizeof lock_path, "%s.lock", path);
    int status = file_make_parents(path);
    if (status < 0)
        return explain_no_socket(path, status, err);
    int fd = open(lock_path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
    return fd < 0 ? explain_no_socket(path, last_errno(), err) : fd;
}

static int lock_command(int fd, int command)
{
    struct flock lock = {.l_type = F_WRLCK, .l_whence = SEEK_SET};
    if (fcntl(fd, command, &lock) < 0)
        return errno == EAGAIN || errno == EACCES ? -EADDRINUSE : last_errno();
    return command == F_OFD_GETLK && lock.l_type != F_UNLCK ? -EADDRINUSE : 0;
}

static bool has_listener(const char *path)
{
    CLEANUP(close) int fd = stream_connect(path, 0);
    return fd >= 0 || fd == -EAGAIN;
}

int listener_check(const char *path, struct error *err)
{
    CLEANUP(close) int fd = lock_file_open(path, err);
    return fd < 0 ? fd : lock_command(fd, F_OFD_GETLK);
}

static int socket_bind(const char *path, struct error *err)
{
    struct stat info;
    if (lstat(path, &info) == 0 && !S_ISSOCK(info.st_mode))
        return error_set(err, -EEXIST, "%s exists and is not a socket; set `socket` elsewhere",
                         path);
    unlink(path);
    struct sockaddr_un address;
    stream_address(path, &address);
    CLEANUP(close) int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    /* Open to all: what each caller may see is decided by its credentials. */
    mode_t old_mask = umask(0111);
    bool is_bound = fd >= 0 && bind(fd, (struct sockaddr *)&address, sizeof address) == 0;
    umask(old_mask);
    if (!is_bound || listen(fd, 64) < 0)
        return error_errno(err, last_errno(), "cannot listen on %s", path);
    return fd_take(&fd);
}

int listener_open(struct listener *listener, const char *path, struct error *err)
{
    *listener = LISTENER_CLOSED;
    CLEANUP(close) int lock_fd = lock_file_open(path, err);
    int status = lock_fd < 0 ? lock_fd : lock_command(lock_fd, F_OFD_SETLK);
    /* The lock may be out of our reach, or its file may have been removed. */
    if (status == -EADDRINUSE || has_listener(path))
        return error_set(err, -EADDRINUSE, "another agent is already running on %s", path);
    if (status < 0)
        return lock_fd < 0 ? status : error_errno(err, status, "cannot lock %s.lock", path);
    int fd = socket_bind(path, err);
    if (fd < 0)
        return fd;
    *listener = (struct listener){.lock_fd = fd_take(&lock_fd), .fd = fd};
    stream_address(path, &listener->address);
    return 0;
}

void listener_close(struct listener *listener)
{
    if (listener->fd >= 0)
        unlink(listener->address.sun_path);
    fd_close(&listener->fd);
    fd_close(&listener->lock_fd);
}
