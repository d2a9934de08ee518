#include "profiler/symbols/reading.h"

#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>

#include "base/error.h"
#include "host/maps.h"
#include "host/untrusted.h"
#include "profiler/symbols/debug_file.h"

/* The first two reach a file that has been deleted or replaced. Each needs fewer privileges. */
enum route {
    ROUTE_MAPPING,
    ROUTE_PROGRAM,
    ROUTE_OWN_ROOT,
    ROUTE_OUR_ROOT,
    ROUTE_COUNT,
};

void file_reading_destroy(struct file_reading *reading)
{
    if (!reading)
        return;
    free(reading->wanted.values);
    symbol_table_deinit(&reading->symbols);
    free(reading);
}

/* The sampled thread may have ended while its process goes on, and so may the leader. */
static pid_t living_thread(const struct witness *witness)
{
    return witness->tid > 0 && !maps_process_is_gone(witness->tid) ? witness->tid : witness->pid;
}

static int route_open(const struct file_reading *reading, enum route route, pid_t tid)
{
    char path[96];
    switch (route) {
    case ROUTE_MAPPING:
        snprintf(path, sizeof path, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, tid,
                 reading->witness.start, reading->witness.end);
        return untrusted_open(path);
    case ROUTE_PROGRAM:
        snprintf(path, sizeof path, "/proc/%d/exe", tid);
        return untrusted_open(path);
    case ROUTE_OWN_ROOT:
        return untrusted_open_as(tid, reading->path);
    default:
        return untrusted_open(reading->path);
    }
}

static bool is_the_file(const struct elf *elf, const struct file_identity *identity)
{
    if (identity->build_id.size)
        return build_id_equal(&elf->build_id, &identity->build_id);
    return maps_identify(elf->fd, identity->device, identity->inode);
}

static int reach(struct file_reading *reading, pid_t tid, struct elf *out)
{
    if (reading->is_vdso)
        return elf_open(out, maps_open_vdso());
    for (enum route route = 0; route < ROUTE_COUNT; route++) {
        if (elf_open(out, route_open(reading, route, tid)) == 0 &&
            is_the_file(out, &reading->identity)) {
            reading->is_still_mapped = route <= ROUTE_PROGRAM;
            return 0;
        }
        elf_close(out);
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

static int read_names(struct file_reading *reading, const struct elf *binary, pid_t tid)
{
    CLEANUP(elf_close) struct elf debug = ELF_CLOSED;
    bool has_debug_file = !elf_section_of_type(binary, SHT_SYMTAB) &&
                          debug_file_open(binary, reading->path, tid, &debug) == 0;
    const struct elf *source = has_debug_file ? &debug : binary;
    int64_t count = functions_read(binary, source, reading->wanted, &reading->symbols);
    if (count < 0)
        return (int)count;
    reading->file_symbol_count = (uint64_t)count;
    return 0;
}

static int visit(struct file_reading *reading)
{
    pid_t tid = living_thread(&reading->witness);
    CLEANUP(elf_close) struct elf binary = ELF_CLOSED;
    int status = reach(reading, tid, &binary);
    if (status == 0)
        status = stamp_read(binary.fd, &reading->stamp);
    if (status < 0 || file_stamp_equal(&reading->stamp, &reading->known_stamp))
        return status;
    status = read_names(reading, &binary, tid);
    if (status < 0)
        return status;
    /* Opened afresh, in case it was rewritten at any point since we first looked at it. */
    CLEANUP(elf_close) struct elf again = ELF_CLOSED;
    struct file_stamp stamp = {0};
    if (elf_open(&again, dup(binary.fd)) < 0 || stamp_read(again.fd, &stamp) < 0 ||
        !file_stamp_equal(&stamp, &reading->stamp) ||
        memcmp(&again.build_id, &binary.build_id, sizeof again.build_id) != 0)
        return -ESTALE;
    return 0;
}

void file_reading_run(struct file_reading *reading)
{
    reading->status = visit(reading);
}
