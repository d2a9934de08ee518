#include "profiler/symbols/jit_file.h"

#include <stdio.h>

#include "base/error.h"
#include "host/clock.h"
#include "host/portrait.h"
#include "host/untrusted.h"

/* Any date can be set, so it is brought into a range where sums cannot overflow. */
static int64_t date_ns(struct timespec date)
{
    return MIN(MAX(date.tv_sec, 0), (time_t)UINT32_MAX) * NS_PER_SEC + date.tv_nsec;
}

static int64_t wall_time_of(int64_t monotonic_ns)
{
    return clock_wall_ns() - (clock_monotonic_ns() - monotonic_ns);
}

/* The first thread may have ended while others go on. One that is too young has a reused id. */
static bool portrait_find(const struct jit_point *point, struct portrait *out)
{
    return (portrait_read(point->pid, out) == 0 || portrait_read(point->tid, out) == 0) &&
           (int64_t)(out->start * NS_PER_SEC) <= wall_time_of(point->time_ns);
}

static bool root_is_open_to_us(pid_t tid)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/root", tid);
    return readlink(path, &(char){0}, 1) > 0;
}

/* With a second link, it could be any file of that user's, put there by someone else. */
static bool is_writers_own(const struct stat *info, const struct jit_writer *writer)
{
    return (info->st_uid == writer->uid || info->st_uid == writer->file_uid) &&
           info->st_nlink == 1 && date_ns(info->st_mtim) + FILE_CLOCK_TICK_NS >= writer->started_ns;
}

static void writer_note(struct jit_writer *writer, const struct portrait *portrait,
                        int64_t began_ns)
{
    int64_t started_ns = (int64_t)(portrait->start * NS_PER_SEC);
    *writer = (struct jit_writer){portrait->inner_pid, portrait->uid, portrait->file_uid,
                                  began_ns ? MAX(started_ns, wall_time_of(began_ns)) : started_ns};
}

int jit_file_open(const struct jit_point *earliest, struct jit_writer *writer, struct jit_file *out)
{
    struct portrait portrait;
    *out = (struct jit_file){.fd = -1};
    pid_t root_tid = 0;
    if (portrait_find(earliest, &portrait)) {
        writer_note(writer, &portrait, earliest->began_ns);
        root_tid = root_is_open_to_us(portrait.pid) ? portrait.pid : 0;
        out->is_of_living = root_tid || !portrait.is_nested;
    }
    if (!writer->inner_pid)
        return -ESRCH;
    char path[32];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", writer->inner_pid);
    CLEANUP(close) int fd = untrusted_open_no_link(root_tid, path);
    if (fd < 0)
        return fd;
    if (fstat(fd, &out->info) < 0 || !is_writers_own(&out->info, writer))
        return -EPERM;
    out->fd = fd_take(&fd);
    return 0;
}

int64_t jit_file_written_ns(const struct jit_file *file)
{
    int64_t age_ns = clock_wall_ns() - date_ns(file->info.st_ctim) - FILE_CLOCK_TICK_NS;
    return clock_monotonic_ns() - MAX(age_ns, 0);
}
