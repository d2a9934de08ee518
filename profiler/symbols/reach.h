/*
 * Reaching a file that a process has mapped, and proving that it is the one that ran. Each call
 * blocks for as long as the file system does, so it belongs in a reader's job (readers.h).
 */
#pragma once

#include <sys/types.h>

#include "profiler/symbols/elf.h"

/* What changes when a file is written. */
struct file_stamp {
    int64_t size_bytes;
    int64_t modified_ns;
    int64_t changed_ns; /* on the wall clock; unlike the other, no user can set it */
};

/* A thread that had the file mapped, and where. */
struct witness {
    pid_t pid;
    pid_t tid;
    uint64_t start;
    uint64_t end;
};

struct wanted_file {
    const char *path;
    struct file_identity identity;
    bool is_vdso;
    struct witness witness;
};

struct reached_file {
    struct elf elf; /* for the caller to close */
    struct file_stamp stamp;
    pid_t tid;            /* the witness's thread that was likeliest to be alive */
    bool is_still_mapped; /* by the witness */
};

/* -ENOENT if no route leads to that very file. On failure `out->elf` is closed. */
int file_reach(const struct wanted_file *wanted, struct reached_file *out);

/* To be asked after reading: -ESTALE if it has been rewritten since it was reached. */
int file_confirm(const struct reached_file *file);

/*
 * An inode can be rewritten, so a file that is known only by one holds for mappings made since it
 * last changed. Deleting or renaming it counts as a change too, so it also holds for an older
 * mapping that is still there and has seen no write. Times are on the monotonic clock.
 */
int64_t file_stamp_changed_ns(const struct file_stamp *stamp);
bool file_stamp_is_unwritten_since(const struct file_stamp *stamp, int64_t mapped_ns);

static inline bool file_stamp_equal(const struct file_stamp *left, const struct file_stamp *right)
{
    return memcmp(left, right, sizeof *left) == 0;
}
