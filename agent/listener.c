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

static const char *lock_path_of(const char *path, char out[PATH_MAX])
{
    snprintf(out, PATH_MAX, "%s.lock", path);
    return out;
}

static struct file_id file_id_of(const char *path)
{
    struct stat info = {0};
    lstat(path, &info);
    return (struct file_id){info.st_dev, info.st_ino};
}

static bool is_at(struct file_id file, const char *path)
{
    struct file_id found = file_id_of(path);
    return file.inode && found.inode == file.inode && found.device == file.device;
}

static int lock_file_open(const char *path, struct error *err)
{
    char lock_path[PATH_MAX];
    lock_path_of(path, lock_path);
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

/*
 * What each caller may see is decided by its credentials. Not by way of the umask, which other
 * threads share. glibc before 2.32 refuses the flag; no user can put a link in the folder anyway.
 */
static bool open_to_all(const char *path)
{
    return fchmodat(AT_FDCWD, path, 0666, AT_SYMLINK_NOFOLLOW) == 0 ||
           (errno == ENOTSUP && chmod(path, 0666) == 0);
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
    if (fd < 0 || bind(fd, (struct sockaddr *)&address, sizeof address) < 0 || !open_to_all(path) ||
        listen(fd, 64) < 0)
        return error_errno(err, last_errno(), "cannot listen on %s", path);
    return fd_take(&fd);
}

/* What `old` still has at the path is no rival. */
static int path_claim(struct listener *listener, const char *path, const struct listener *old,
                      struct error *err)
{
    *listener = LISTENER_CLOSED;
    char lock_path[PATH_MAX];
    bool is_locked = is_at(old->lock_file, lock_path_of(path, lock_path));
    CLEANUP(close)
    int lock_fd = is_locked ? fcntl(old->lock_fd, F_DUPFD_CLOEXEC, 0) : lock_file_open(path, err);
    if (is_locked && lock_fd < 0)
        return error_errno(err, last_errno(), "cannot lock %s", lock_path);
    int status = lock_fd < 0 ? lock_fd : lock_command(lock_fd, F_OFD_SETLK);
    /* The lock may be out of our reach, or its file may have been removed. */
    if (status == -EADDRINUSE || (!is_at(old->socket_file, path) && has_listener(path)))
        return error_set(err, -EADDRINUSE, "another agent is already running on %s", path);
    if (status < 0)
        return lock_fd < 0 ? status : error_errno(err, status, "cannot lock %s", lock_path);
    int fd = socket_bind(path, err);
    if (fd < 0)
        return fd;
    *listener = (struct listener){.lock_fd = fd_take(&lock_fd),
                                  .fd = fd,
                                  .lock_file = file_id_of(lock_path),
                                  .socket_file = file_id_of(path)};
    stream_address(path, &listener->address);
    return 0;
}

int listener_open(struct listener *listener, const char *path, struct error *err)
{
    return path_claim(listener, path, &LISTENER_CLOSED, err);
}

int listener_reopen(struct listener *listener, const struct listener *old, struct error *err)
{
    return path_claim(listener, old->address.sun_path, old, err);
}

bool listener_is_in_place(const struct listener *listener)
{
    const char *path = listener->address.sun_path;
    char lock_path[PATH_MAX];
    return is_at(listener->socket_file, path) &&
           is_at(listener->lock_file, lock_path_of(path, lock_path));
}

void listener_close(struct listener *listener)
{
    if (listener->fd >= 0 && is_at(listener->socket_file, listener->address.sun_path))
        unlink(listener->address.sun_path);
    fd_close(&listener->fd);
    fd_close(&listener->lock_fd);
}
