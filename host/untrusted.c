#include "host/untrusted.h"

#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/text.h"

enum {
    MAX_STEPS = 512 /* of a walk, which a loop of links would make endless */
};

/* Their files pass for regular ones, but reading them can block or change something. */
static bool is_kernel_interface(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return true;
    return system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
           system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC;
}

/* Takes the result of an open with O_PATH, which has not run the file's own open. */
static int reopen_if_regular(int handle_fd)
{
    CLEANUP(close) int handle = handle_fd;
    struct stat info;
    if (handle < 0 || fstat(handle, &info) < 0)
        return last_errno();
    /* Block-backed file systems are spared statfs(), which is a round trip on a network. */
    if (!S_ISREG(info.st_mode) || (info.st_blocks == 0 && is_kernel_interface(handle)))
        return -ENOEXEC;
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", handle);
    /* Without O_NONBLOCK, the owner's lease on the file would hold us up. */
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd < 0 ? last_errno() : fd;
}

int untrusted_open(const char *path)
{
    return reopen_if_regular(open(path, O_PATH | O_CLOEXEC));
}

/*
 * A walk down a path that never leaves `root`, whatever its links say. openat2() could do this, but
 * the sandbox has to refuse it.
 */
struct walk {
    int root;
    int folder;            /* where we are, or -1 at the root */
    char passed[PATH_MAX]; /* the way there, which has no link */
    char ahead[PATH_MAX];
    char *next; /* in `ahead` */
};

static int walk_folder(const struct walk *walk)
{
    return walk->folder < 0 ? walk->root : walk->folder;
}

/* Starts again from the root, with `lead` in front of what is ahead. */
static int walk_redirect(struct walk *walk, const char *lead)
{
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s%s%s", lead[0] == '/' ? "" : walk->passed, lead,
                          walk->next ? "/" : "", walk->next ? walk->next : "");
    if ((size_t)length >= sizeof path)
        return -ENAMETOOLONG;
    TEXT_COPY(walk->ahead, path);
    walk->next = walk->ahead;
    walk->passed[0] = '\0';
    fd_close(&walk->folder);
    return 0;
}

/* Not by "..", as the folder may have been moved out of the root meanwhile. */
static int walk_up(struct walk *walk)
{
    char *slash = strrchr(walk->passed, '/');
    if (slash)
        *slash = '\0';
    return walk_redirect(walk, ".");
}

/* -EINVAL if `name` is no link. */
static int walk_follow(struct walk *walk, const char *name)
{
    char target[PATH_MAX];
    ssize_t length = readlinkat(walk_folder(walk), name, target, sizeof target - 1);
    if (length < 0)
        return last_errno();
    target[length] = '\0';
    return walk_redirect(walk, target);
}

static int walk_down(struct walk *walk, const char *name)
{
    int fd = openat(walk_folder(walk), name, O_PATH | O_CLOEXEC | O_NOFOLLOW | O_DIRECTORY);
    if (fd < 0) {
        int status = errno == ENOTDIR ? walk_follow(walk, name) : last_errno();
        return status == -EINVAL ? -ENOTDIR : status;
    }
    fd_close(&walk->folder);
    walk->folder = fd;
    size_t used = strlen(walk->passed);
    size_t room = sizeof walk->passed - used;
    return (size_t)snprintf(walk->passed + used, room, "/%s", name) < room ? 0 : -ENAMETOOLONG;
}

static int walk_open(struct walk *walk, bool follows_last)
{
    for (int steps = 0; steps < MAX_STEPS; steps++) {
        const char *name = strsep(&walk->next, "/");
        int status = 0;
        if (!name)
            return -ENOEXEC;
        if (!name[0] || strcmp(name, ".") == 0)
            continue;
        if (strcmp(name, "..") == 0)
            status = walk_up(walk);
        else if (walk->next)
            status = walk_down(walk, name);
        else if (!follows_last || (status = walk_follow(walk, name)) == -EINVAL)
            return reopen_if_regular(
                openat(walk_folder(walk), name, O_PATH | O_CLOEXEC | O_NOFOLLOW));
        if (status < 0)
            return status;
    }
    return -ELOOP;
}

static int open_in_root(pid_t tid, const char *path, bool follows_last)
{
    char root_path[32];
    snprintf(root_path, sizeof root_path, "/proc/%d/root", tid);
    CLEANUP(close) int root = open(root_path, O_PATH | O_CLOEXEC | O_DIRECTORY);
    if (root < 0)
        return last_errno();
    struct walk walk = {.root = root, .folder = -1, .next = walk.ahead};
    int result = TEXT_COPY(walk.ahead, path) ? walk_open(&walk, follows_last) : -ENAMETOOLONG;
    fd_close(&walk.folder);
    return result;
}

int untrusted_open_as(pid_t tid, const char *path)
{
    return open_in_root(tid, path, true);
}

int untrusted_open_no_link(pid_t tid, const char *path)
{
    return tid ? open_in_root(tid, path, false)
               : reopen_if_regular(open(path, O_PATH | O_CLOEXEC | O_NOFOLLOW));
}

static int step_explain(const char *dir, int parent, const char *step, struct error *err)
{
    int status = last_errno();
    struct stat info;
    if (fstatat(parent, step, &info, AT_SYMLINK_NOFOLLOW) == 0 && S_ISLNK(info.st_mode))
        return error_set(err, -ELOOP, "\"%s\" in %s is a symbolic link; give the real path", step,
                         dir);
    if (status == -ENOENT)
        return error_set(err, status, "there is no folder %s; make it, or mount it", dir);
    return error_errno(err, status, "cannot open %s", dir);
}

int untrusted_open_folder(const char *dir, struct error *err)
{
    const int flags = O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC;
    char path[PATH_MAX];
    TEXT_COPY(path, dir);
    int fd = open(dir[0] == '/' ? "/" : ".", flags);
    if (fd < 0)
        return error_errno(err, last_errno(), "cannot open %s", dir);
    char *rest;
    for (char *step = strtok_r(path, "/", &rest); step; step = strtok_r(NULL, "/", &rest)) {
        CLEANUP(close) int parent = fd;
        if ((fd = openat(parent, step, flags)) < 0)
            return step_explain(dir, parent, step, err);
    }
    return fd;
}

int untrusted_read(int fd, uint64_t offset, void *out, size_t size)
{
    if (offset > (uint64_t)INT64_MAX - size)
        return -ENODATA;
    for (size_t done = 0; done < size;) {
        ssize_t count =
            TEMP_FAILURE_RETRY(pread(fd, (char *)out + done, size - done, (off_t)(offset + done)));
        if (count <= 0)
            return count < 0 ? last_errno() : -ENODATA;
        done += (size_t)count;
    }
    return 0;
}
