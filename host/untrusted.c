#include "host/untrusted.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "base/cleanup.h"
#include "base/error.h"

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

static int open_in_root(pid_t tid, const char *path, int flags)
{
    char root_path[32];
    snprintf(root_path, sizeof root_path, "/proc/%d/root", tid);
    CLEANUP(close) int root = open(root_path, O_PATH | O_CLOEXEC | O_DIRECTORY);
    if (root < 0)
        return last_errno();
    struct open_how how = {.flags = (unsigned)flags,
                           .resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS};
    int handle = (int)syscall(SYS_openat2, root, path, &how, sizeof how);
    /* Before Linux 5.6, and under seccomp filters that are as old. */
    if (handle < 0 && (errno == ENOSYS || errno == EPERM))
        handle = openat(root, path + strspn(path, "/"), flags);
    return reopen_if_regular(handle);
}

int untrusted_open_as(pid_t tid, const char *path)
{
    return open_in_root(tid, path, O_PATH | O_CLOEXEC);
}

int untrusted_open_no_link(pid_t tid, const char *path)
{
    int flags = O_PATH | O_CLOEXEC | O_NOFOLLOW;
    return tid ? open_in_root(tid, path, flags) : reopen_if_regular(open(path, flags));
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
