/*
 * Runs each job on another thread and waits only so long, so that a hung file system costs the
 * names and stacks of its own files and nothing else. One thread does all jobs until it gets stuck.
 * It starts as {0}, and belongs to one thread.
 */
#pragma once

#include <pthread.h>

#include "profiler/symbols/reading.h"

enum {
    READERS_MAX_STUCK = 16
};

/* `work` owns all that the job uses, `path` included, since it may be left behind on its thread. */
struct reader_job {
    const char *path; /* of the file that it may hang on */
    void *work;
    void *(*run)(void *work);
    void (*destroy)(void *work);
};

struct readers {
    struct reader *idle; /* or NULL */
    struct {
        pthread_t thread;
        struct reader_job job;
        int64_t since_ns;
    } stuck[READERS_MAX_STUCK];
    size_t stuck_count;
};

/* Those that have been stuck for longer than a busy node explains. It collects the finished. */
size_t readers_count_hung(struct readers *readers);

/* Threads that are still stuck are left to the end of the process. */
void readers_deinit(struct readers *readers);

/*
 * 0 once the job has run. With -ETIMEDOUT it has taken the job's work, and destroys it later.
 * -EBUSY if the deadline is past, a job in the same folder is still stuck, or too many are.
 */
int readers_run_job(struct readers *readers, struct reader_job job, int64_t deadline_ns);

/* The same for a reading, whose status it returns. With -ETIMEDOUT it leaves `*reading` NULL. */
int readers_run(struct readers *readers, struct file_reading **reading, int64_t deadline_ns);
