#include "history/archive_worker.h"

#include <poll.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "host/clock.h"
#include "host/thread.h"

struct worker {
    void (*call)(void *context); /* NULL ends the thread */
    void *context;
    pthread_t thread;
    sem_t started;
    atomic_bool is_done; /* hands what the call wrote to the owner; the descriptor only wakes it */
    int fd;
};

static void *worker_run(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), "history");
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->started)) == 0 && worker->call) {
        worker->call(worker->context);
        atomic_store(&worker->is_done, true);
        eventfd_write(worker->fd, 1);
    }
    return NULL;
}

int worker_create(void (*call)(void *context), void *context, struct worker **out,
                  struct error *err)
{
    CLEANUP(free) struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return error_no_memory(err);
    worker->call = call;
    worker->context = context;
    sem_init(&worker->started, 0, 0);
    worker->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int status = worker->fd < 0 ? last_errno() : 0;
    if (status == 0)
        status = thread_start_without_signals(&worker->thread, worker_run, worker);
    if (status < 0) {
        fd_close(&worker->fd);
        return error_errno(err, status, "cannot start history's thread");
    }
    *out = TAKE(worker);
    return 0;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    worker->call = NULL;
    sem_post(&worker->started);
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->started);
    fd_close(&worker->fd);
    free(worker);
}

void worker_start(struct worker *worker)
{
    sem_post(&worker->started);
}

int worker_fd(const struct worker *worker)
{
    return worker->fd;
}

bool worker_wait(struct worker *worker, int64_t deadline_ns)
{
    struct pollfd watched = {.fd = worker->fd, .events = POLLIN};
    eventfd_t count;
    return TEMP_FAILURE_RETRY(poll(&watched, 1, clock_ms_until(deadline_ns))) > 0 &&
           eventfd_read(worker->fd, &count) == 0 && atomic_exchange(&worker->is_done, false);
}
