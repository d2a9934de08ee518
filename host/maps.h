/* What code other processes have mapped, from /proc. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

struct map_entry {
    uint64_t start;
    uint64_t end;
    uint64_t offset; /* in the file, of `start` */
    uint64_t device;
    uint64_t inode;
    bool is_executable;
    const char *path; /* as the kernel gives it; empty for anonymous memory */
};

typedef void map_visit_fn(const struct map_entry *entry, void *context);

/* Parses a line of /proc/PID/maps, without its newline. `out->path` points into it. */
bool maps_parse_line(const char *line, struct map_entry *out);

/* Visits a thread's mappings in address order. Kernel threads and zombies have none. */
int maps_read(pid_t tid, map_visit_fn *visit, void *context);

/* Whether mappings of the open file show this device and inode. */
bool maps_identify(int fd, uint64_t device, uint64_t inode);

/* A file that holds a copy of our own vDSO, which is that of every 64-bit process. */
int maps_open_vdso(void);
