#include "profiler/symbols/readers.h"

#include <time.h>

#include "host/clock.h"

enum {
    STACK_BYTES = 512 << 10
};

static void collect_finished(struct readers *readers)
{
    for (size_t i = readers->stuck_count; i-- > 0;) {
        if (pthread_tryjoin_np(readers->stuck[i].thread, NULL) != 0)
            continue;
        readers->stuck[i].job.destroy(readers->stuck[i].job.work);
        readers->stuck[i] = readers->stuck[--readers->stuck_count];
    }
}

void readers_deinit(struct readers *readers)
{
    collect_finished(readers);
    for (size_t i = 0; i < readers->stuck_count; i++)
        pthread_detach(readers->stuck[i].thread);
    readers->stuck_count = 0;
}

static size_t folder_length(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? (size_t)(slash - path) : 0;
}

static bool is_blocked(const struct readers *readers, const char *path)
{
    size_t length = folder_length(path);
    for (size_t i = 0; i < readers->stuck_count; i++) {
        const char *stuck = readers->stuck[i].job.path;
        if (folder_length(stuck) == length && memcmp(stuck, path, length) == 0)
            return true;
    }
    return readers->stuck_count == READERS_MAX_STUCK;
}

static int reader_start(pthread_t *thread, struct reader_job job)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int code = pthread_create(thread, &attributes, job.run, job.work);
    pthread_attr_destroy(&attributes);
    return -code;
}

int readers_run_job(struct readers *readers, struct reader_job job, int64_t deadline_ns)
{
    collect_finished(readers);
    if (is_blocked(readers, job.path) || clock_monotonic_ns() >= deadline_ns)
        return -EBUSY;
    pthread_t thread;
    int status = reader_start(&thread, job);
    if (status < 0)
        return status;
    struct timespec deadline = {deadline_ns / NS_PER_SEC, deadline_ns % NS_PER_SEC};
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        return 0;
    readers->stuck[readers->stuck_count].thread = thread;
    readers->stuck[readers->stuck_count++].job = job;
    return -ETIMEDOUT;
}

static void *run_reading(void *reading)
{
    file_reading_run(reading);
    return NULL;
}

static void destroy_reading(void *reading)
{
    file_reading_destroy(reading);
}

int readers_run(struct readers *readers, struct file_reading **reading, int64_t deadline_ns)
{
    struct reader_job job = {(*reading)->path, *reading, run_reading, destroy_reading};
    int status = readers_run_job(readers, job, deadline_ns);
    if (status == -ETIMEDOUT)
        *reading = NULL;
    return status < 0 ? status : (*reading)->status;
}
