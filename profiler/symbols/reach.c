#include "profiler/symbols/reach.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/clock.h"
#include "host/maps.h"
#include "host/process.h"
#include "host/untrusted.h"

/* The first two reach a file that has been deleted or replaced. Each needs fewer privileges. */
enum route {
    ROUTE_MAPPING,
    ROUTE_PROGRAM,
    ROUTE_OWN_ROOT,
    ROUTE_OUR_ROOT,
    ROUTE_COUNT,
};

/* The sampled thread may have ended while its process goes on, and so may the leader. */
static pid_t living_thread(const struct witness *witness)
{
    return witness->tid > 0 && process_exists(witness->tid) ? witness->tid : witness->pid;
}

static int route_open(const struct wanted_file *wanted, enum route route, pid_t tid)
{
    char path[96];
    switch (route) {
    case ROUTE_MAPPING:
        snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                 wanted->witness.start, wanted->witness.end);
        return untrusted_open(path);
    case ROUTE_PROGRAM:
        snprintf(path, sizeof path, "/proc/%d/exe", tid);
        return untrusted_open(path);
    case ROUTE_OWN_ROOT:
        return untrusted_open_as(tid, wanted->path);
    default:
        return untrusted_open(wanted->path);
    }
}

static bool is_the_file(const struct elf *elf, const struct file_identity *identity)
{
    if (identity->build_id.size)
        return build_id_equal(&elf->build_id, &identity->build_id);
    return maps_identify(elf->fd, identity->device, identity->inode);
}

static int open_by_any_route(const struct wanted_file *wanted, struct reached_file *out)
{
    if (wanted->is_vdso)
        return elf_open(&out->elf, maps_open_vdso());
    for (enum route route = 0; route < ROUTE_COUNT; route++) {
        if (elf_open(&out->elf, route_open(wanted, route, out->tid)) == 0 &&
            is_the_file(&out->elf, &wanted->identity)) {
            out->is_still_mapped = route <= ROUTE_PROGRAM;
            return 0;
        }
        elf_close(&out->elf);
    }
    return -ENOENT;
}

/* Unsigned, because a user can set any date. */
static int64_t time_ns(struct timespec time)
{
    return (int64_t)((uint64_t)time.tv_sec * NS_PER_SEC + (uint64_t)time.tv_nsec);
}

static int stamp_read(int fd, struct file_stamp *out)
{
    struct stat info;
    if (fstat(fd, &info) < 0)
        return last_errno();
    *out = (struct file_stamp){info.st_size, time_ns(info.st_mtim), time_ns(info.st_ctim)};
    return 0;
}

int file_reach(const struct wanted_file *wanted, struct reached_file *out)
{
    *out = (struct reached_file){.elf = ELF_CLOSED, .tid = living_thread(&wanted->witness)};
    int status = open_by_any_route(wanted, out);
    if (status == 0)
        status = stamp_read(out->elf.fd, &out->stamp);
    if (status < 0)
        elf_close(&out->elf);
    return status;
}

int file_confirm(const struct reached_file *file)
{
    struct file_stamp stamp = {0};
    /* The build id too, in case it was rewritten between our first look and the stamp. */
    if (stamp_read(file->elf.fd, &stamp) < 0 || !file_stamp_equal(&stamp, &file->stamp) ||
        !elf_has_kept_build_id(&file->elf))
        return -ESTALE;
    return 0;
}

/* A date in the future, as a file server's clock may give, counts as now. */
static int64_t monotonic_time_of(int64_t wall_ns)
{
    int64_t now_ns = clock_wall_ns();
    return clock_monotonic_ns() - (now_ns - MIN(MAX(wall_ns, 0), now_ns));
}

int64_t file_stamp_changed_ns(const struct file_stamp *stamp)
{
    return monotonic_time_of(stamp->changed_ns);
}

bool file_stamp_is_unwritten_since(const struct file_stamp *stamp, int64_t mapped_ns)
{
    return monotonic_time_of(stamp->modified_ns) <= mapped_ns;
}
