/*
 * Reading another process's memory, which takes its user or CAP_SYS_PTRACE. A read waits for a page
 * that is not there, so the process can make it hang until the reader is killed.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    MEMORY_MAX_PIECES = 64,
};

struct memory_piece {
    uint64_t address;
    void *out;
    size_t size;
};

/*
 * Reads the pieces in their order, with one system call. Returns the bytes that were read, which
 * end at the first page that is not mapped, or a negative errno.
 */
ssize_t memory_read(pid_t pid, const struct memory_piece *pieces, size_t count);

/* The process in whose memory the first thread of `reader` is blocked, or 0. */
pid_t memory_awaited_by(pid_t reader);
