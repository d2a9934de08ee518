/*
 * Runs each reading on a thread and waits only so long, so that a hung file system costs the names
 * of its own files and nothing else. It starts as {0}, and belongs to one thread.
 */
#pragma once

#include <pthread.h>

#include "profiler/symbols/reading.h"

enum {
    READERS_MAX_STUCK = 16
};

struct readers {
    struct {
        pthread_t thread;
        struct file_reading *reading;
    } stuck[READERS_MAX_STUCK];
    size_t stuck_count;
};

/* Threads that are still stuck are left to the end of the process. */
void readers_deinit(struct readers *readers);

/*
 * Returns the reading's status. With -ETIMEDOUT it has taken `*reading` and left NULL. -EBUSY if a
 * reading in the same folder is still stuck, or too many are.
 */
int readers_run(struct readers *readers, struct file_reading **reading, int64_t deadline_ns);
