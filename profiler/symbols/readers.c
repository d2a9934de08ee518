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
        file_reading_destroy(readers->stuck[i].reading);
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
        const char *stuck = readers->stuck[i].reading->path;
        if (folder_length(stuck) == length && memcmp(stuck, path, length) == 0)
            return true;
    }
    return readers->stuck_count == READERS_MAX_STUCK;
}

static void *reader_main(void *reading)
{
    file_reading_run(reading);
    return NULL;
}

static int reader_start(pthread_t *thread, struct file_reading *reading)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int code = pthread_create(thread, &attributes, reader_main, reading);
    pthread_attr_destroy(&attributes);
    return -code;
}

int readers_run(struct readers *readers, struct file_reading **reading, int64_t deadline_ns)
{
    collect_finished(readers);
    if (is_blocked(readers, (*reading)->path) || clock_monotonic_ns() >= deadline_ns)
        return -EBUSY;
    pthread_t thread;
    int status = reader_start(&thread, *reading);
    if (status < 0)
        return status;
    struct timespec deadline = {deadline_ns / NS_PER_SEC, deadline_ns % NS_PER_SEC};
    if (pthread_clockjoin_np(thread, NULL, CLOCK_MONOTONIC, &deadline) == 0)
        return (*reading)->status;
    readers->stuck[readers->stuck_count].thread = thread;
    readers->stuck[readers->stuck_count++].reading = TAKE(*reading);
    return -ETIMEDOUT;
}
