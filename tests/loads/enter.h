/* For the loads that put themselves in a cgroup. */
#pragma once

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

/* Moves this process to a cgroup's folder, of either version. Returns -1 and sets errno if not. */
static inline int cgroup_enter(const char *folder)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/cgroup.procs", folder);
    int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0)
        return -1;
    ssize_t written = write(fd, "0", 1);
    close(fd);
    return written == 1 ? 0 : -1;
}
