#include "profiler/symbols/readers.h"

#include <semaphore.h>
#include <time.h>

#include "host/clock.h"
#include "host/thread.h"

#define HUNG_AFTER_NS (3 * NS_PER_SEC)

enum {
    STACK_BYTES = 512 << 10
};

/* Its thread frees it, on being woken with no job. */
struct reader {
    pthread_t thread;
    sem_t wake;
    sem_t done;
    struct reader_job job;
};

static void *reader_main(void *context)
{
    CLEANUP(free) struct reader *reader = context;
    while (TEMP_FAILURE_RETRY(sem_wait(&reader->wake)) == 0 && reader->job.run) {
        reader->job.run(reader->job.work);
        reader->job.run = NULL;
        sem_post(&reader->done);
    }
    return NULL;
}

static int reader_create(struct reader **out)
{
    CLEANUP(free) struct reader *reader = calloc(1, sizeof *reader);
    if (!reader)
        return -ENOMEM;
    sem_init(&reader->wake, 0, 0);
    sem_init(&reader->done, 0, 0);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    int status = thread_start_without_signals(&reader->thread, &attributes, reader_main, reader);
    pthread_attr_destroy(&attributes);
    if (status < 0)
        return status;
    *out = TAKE(reader);
    return 0;
}

/* It ends after the job that it has, if any. Returns the thread, to be joined. */
static pthread_t reader_dismiss(struct reader *reader)
{
    pthread_t thread = reader->thread;
    sem_post(&reader->wake);
    return thread;
}

static void collect_finished(struct readers *readers)
{
    for (size_t i = readers->stuck_count; i-- > 0;) {
        if (pthread_tryjoin_np(readers->stuck[i].thread, NULL) != 0)
            continue;
        readers->stuck[i].job.destroy(readers->stuck[i].job.work);
        readers->stuck[i] = readers->stuck[--readers->stuck_count];
    }
}

size_t readers_count_hung(struct readers *readers)
{
    collect_finished(readers);
    size_t count = 0;
    for (size_t i = 0; i < readers->stuck_count; i++)
        count += clock_monotonic_ns() - readers->stuck[i].since_ns >= HUNG_AFTER_NS;
    return count;
}

void readers_deinit(struct readers *readers)
{
    if (readers->idle)
        pthread_join(reader_dismiss(TAKE(readers->idle)), NULL);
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

int readers_run_job(struct readers *readers, struct reader_job job, int64_t deadline_ns)
{
    collect_finished(readers);
    if (is_blocked(readers, job.path) || clock_monotonic_ns() >= deadline_ns)
        return -EBUSY;
    int status = readers->idle ? 0 : reader_create(&readers->idle);
    if (status < 0)
        return status;
    readers->idle->job = job;
    sem_post(&readers->idle->wake);
    struct timespec deadline = {deadline_ns / NS_PER_SEC, deadline_ns % NS_PER_SEC};
    if (TEMP_FAILURE_RETRY(sem_clockwait(&readers->idle->done, CLOCK_MONOTONIC, &deadline)) == 0)
        return 0;
    readers->stuck[readers->stuck_count].thread = reader_dismiss(TAKE(readers->idle));
    readers->stuck[readers->stuck_count].since_ns = deadline_ns;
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
