#include "host/worker.h"

#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/eventfd.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/thread.h"

struct worker {
    struct worker_options options; /* a NULL `call` ends the thread */
    pthread_t thread;
    sem_t ready;
    sem_t started;
    atomic_bool is_done; /* hands what the call wrote to the owner; the descriptor only wakes it */
    int fd;
};

/* The copies would keep sockets and counters open after their owners have closed them. */
static void descriptors_detach(int kept)
{
    CLEANUP(name_list_deinit) struct name_list open = {0};
    if (file_list("/proc/self/fd", "[0-9]*", &open) < 0 || unshare(CLONE_FILES) < 0)
        return;
    for (size_t i = 0; i < open.count; i++) {
        uint64_t fd;
        if (text_parse_u64(open.names[i], &fd) == 0 && fd > STDERR_FILENO && (int)fd != kept)
            close((int)fd);
    }
}

static void *worker_run(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), worker->options.name);
    if (worker->options.has_own_descriptors)
        descriptors_detach(worker->fd);
    sem_post(&worker->ready);
    while (TEMP_FAILURE_RETRY(sem_wait(&worker->started)) == 0 && worker->options.call) {
        worker->options.call(worker->options.context);
        atomic_store(&worker->is_done, true);
        eventfd_write(worker->fd, 1);
    }
    return NULL;
}

int worker_create(const struct worker_options *options, struct worker **out, struct error *err)
{
    CLEANUP(free) struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return error_no_memory(err);
    worker->options = *options;
    sem_init(&worker->ready, 0, 0);
    sem_init(&worker->started, 0, 0);
    worker->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    int status = worker->fd < 0 ? last_errno() : 0;
    if (status == 0)
        status = thread_start_without_signals(&worker->thread, NULL, worker_run, worker);
    if (status < 0) {
        fd_close(&worker->fd);
        return error_errno(err, status, "cannot start the %s thread", options->name);
    }
    TEMP_FAILURE_RETRY(sem_wait(&worker->ready));
    *out = TAKE(worker);
    return 0;
}

void worker_destroy(struct worker *worker)
{
    if (!worker)
        return;
    worker->options.call = NULL;
    sem_post(&worker->started);
    pthread_join(worker->thread, NULL);
    sem_destroy(&worker->ready);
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
