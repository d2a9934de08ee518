#include "gmond_module/worker.h"

#include <poll.h>
#include <sys/eventfd.h>

#include "host/clock.h"
#include "host/thread.h"

#define HELLO_WAIT_NS NS_PER_SEC

struct worker {
    struct subscription subscription; /* the thread's alone, once it runs */
    int stop_fd;
    bool is_running;
    pthread_t thread;
    pthread_mutex_t lock;
    struct vitals vitals; /* under the lock */
};

static int64_t step(struct worker *worker)
{
    int64_t wake_ns = subscription_step(&worker->subscription, clock_monotonic_ns());
    pthread_mutex_lock(&worker->lock);
    worker->vitals = worker->subscription.vitals;
    pthread_mutex_unlock(&worker->lock);
    return wake_ns;
}

/* False when it is time to stop. */
static bool wait_for_work(const struct worker *worker, int64_t wake_ns)
{
    struct pollfd watched[] = {{.fd = worker->stop_fd, .events = POLLIN},
                               {.fd = worker->subscription.fd, .events = POLLIN}};
    int timeout_ms = wake_ns == NEVER_NS ? -1 : clock_ms_until(wake_ns);
    if (poll(watched, ARRAY_SIZE(watched), timeout_ms) < 0 && errno != EINTR)
        clock_sleep(NS_PER_MS);
    return watched[0].revents == 0;
}

static void wait_for_hello(struct worker *worker)
{
    int64_t deadline_ns = clock_monotonic_ns() + HELLO_WAIT_NS;
    int64_t wake_ns = step(worker);
    while (!worker->subscription.catalogue && clock_monotonic_ns() < deadline_ns) {
        wait_for_work(worker, MIN(wake_ns, deadline_ns));
        wake_ns = step(worker);
    }
}

static void *run(void *context)
{
    struct worker *worker = context;
    pthread_setname_np(pthread_self(), "gmond-perfgauge");
    for (bool goes_on = true; goes_on;)
        goes_on = wait_for_work(worker, step(worker));
    return NULL;
}

int worker_start(const struct subscription_options *options, struct worker **out, struct error *err)
{
    CLEANUP(worker_stop) struct worker *worker = calloc(1, sizeof *worker);
    if (!worker)
        return error_no_memory(err);
    subscription_init(&worker->subscription, options, clock_monotonic_ns());
    pthread_mutex_init(&worker->lock, NULL);
    worker->stop_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    if (worker->stop_fd < 0)
        return error_errno(err, last_errno(), "cannot make an eventfd");
    wait_for_hello(worker);
    /* gmond's main loop only notices a signal that interrupts its own wait. */
    int status = thread_start_without_signals(&worker->thread, NULL, run, worker);
    if (status < 0)
        return error_errno(err, status, "cannot start a thread");
    worker->is_running = true;
    *out = TAKE(worker);
    return 0;
}

void worker_stop(struct worker *worker)
{
    if (!worker)
        return;
    if (worker->is_running) {
        eventfd_write(worker->stop_fd, 1);
        pthread_join(worker->thread, NULL);
    }
    subscription_deinit(&worker->subscription);
    pthread_mutex_destroy(&worker->lock);
    fd_close(&worker->stop_fd);
    free(worker);
}

struct vitals worker_vitals(struct worker *worker)
{
    pthread_mutex_lock(&worker->lock);
    struct vitals vitals = worker->vitals;
    pthread_mutex_unlock(&worker->lock);
    return vitals;
}
