/*
 * Finding a process's perf map, and telling that it is that process's own. Opening blocks for as
 * long as the file system does, so it belongs in a reader's job (readers.h).
 */
#pragma once

#include <sys/stat.h>

#include "profiler/symbols/jit.h"

/* A file's dates come from a clock that is up to one tick of the kernel behind. */
#define FILE_CLOCK_TICK_NS (10 * NS_PER_MS)

/* Who writes a map. It starts as {0}, and is kept for when the process has ended. */
struct jit_writer {
    pid_t inner_pid;
    uid_t uid;
    uid_t file_uid;
    int64_t started_ns; /* on the wall clock */
};

struct jit_file {
    int fd; /* for the caller to close */
    struct stat info;
    bool is_of_living; /* if not, it counts only as the sequel of a file that was read before */
};

/* `earliest` is the oldest sample to be named. `writer` is updated while the process lives. */
int jit_file_open(const struct jit_point *earliest, struct jit_writer *writer,
                  struct jit_file *out);

/* A time on the monotonic clock, no later than now, by which all of the file had been written. */
int64_t jit_file_written_ns(const struct jit_file *file);
