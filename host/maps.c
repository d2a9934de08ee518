#include "host/maps.h"

#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/lines.h"

/* Reads a number and the one character after it, which must be `separator`. */
static bool take_number(const char **next, int base, char separator, uint64_t *out)
{
    char *end;
    *out = strtoull(*next, &end, base);
    if (end == *next || *end != separator)
        return false;
    *next = end + 1;
    return true;
}

bool maps_parse_line(const char *line, struct map_entry *out)
{
    uint64_t major;
    uint64_t minor;
    if (!take_number(&line, 16, '-', &out->start) || !take_number(&line, 16, ' ', &out->end) ||
        strnlen(line, 5) < 5)
        return false;
    out->is_executable = line[2] == 'x';
    line += 5;
    if (!take_number(&line, 16, ' ', &out->offset) || !take_number(&line, 16, ':', &major) ||
        !take_number(&line, 16, ' ', &minor) || !take_number(&line, 10, ' ', &out->inode))
        return false;
    out->device = makedev((unsigned)major, (unsigned)minor);
    out->path = line + strspn(line, " ");
    return out->start < out->end;
}

struct map_visitor {
    map_visit_fn *visit;
    void *context;
};

static void visit_line(char *line, void *context)
{
    const struct map_visitor *visitor = context;
    struct map_entry entry;
    if (maps_parse_line(line, &entry))
        visitor->visit(&entry, visitor->context);
}

int maps_read(pid_t tid, map_visit_fn *visit, void *context)
{
    char path[32];
    snprintf(path, sizeof path, "/proc/%d/maps", tid);
    return lines_read(path, visit_line, &(struct map_visitor){visit, context});
}

static void match_start(const struct map_entry *entry, void *context)
{
    struct map_entry *wanted = context;
    if (entry->start == wanted->start)
        *wanted = *entry;
}

/* Our own mapping that starts at `address`, without its path; all zero but `start` if none does. */
static struct map_entry own_mapping_at(uintptr_t address)
{
    struct map_entry entry = {.start = address};
    lines_read("/proc/self/maps", visit_line, &(struct map_visitor){match_start, &entry});
    entry.path = "";
    return entry;
}

bool maps_identify(int fd, uint64_t device, uint64_t inode)
{
    struct stat info;
    if (fstat(fd, &info) == 0 && info.st_dev == device && info.st_ino == inode)
        return true;
    /* On overlayfs and btrfs stat() gives other numbers, so map it, untouched, and look. */
    void *area = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);
    if (area == MAP_FAILED)
        return false;
    struct map_entry entry = own_mapping_at((uintptr_t)area);
    munmap(area, 1);
    return entry.end != 0 && entry.device == device && entry.inode == inode;
}

int maps_open_vdso(void)
{
    struct map_entry vdso = own_mapping_at(getauxval(AT_SYSINFO_EHDR));
    if (vdso.end == 0)
        return -ENOENT;
    size_t size = (size_t)(vdso.end - vdso.start);
    CLEANUP(close) int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (fd < 0 || write(fd, (const void *)(uintptr_t)vdso.start, size) != (ssize_t)size)
        return last_errno();
    return fd_take(&fd);
}
