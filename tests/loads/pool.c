/*
 * pool CONNECTIONS [SECONDS [IDLE_THREADS]]: a service whose 8 workers each take a connection from
 * a pool, use it for a query of 5 ms and compute a little. A connection is guarded by a mutex, so
 * with fewer than 8 the workers wait in pool_acquire. Another 40 threads wait for work that never
 * comes. It prints "ready" once all have been started.
 */
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#ifdef __clang__
#define FRAME __attribute__((noinline)) static
#else
#define FRAME __attribute__((noipa)) static
#endif

enum {
    WORKERS = 8,
    MAX_CONNECTIONS = 64,
    QUERY_MS = 5,
    IDLE_STACK_BYTES = 128 << 10,
};

static pthread_mutex_t connections[MAX_CONNECTIONS];
static long connection_count;
static pthread_mutex_t queue = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t has_work = PTHREAD_COND_INITIALIZER;
static int database[2];
static volatile unsigned long sink; /* also keeps calls from being tail calls */

FRAME pthread_mutex_t *pool_acquire(long worker)
{
    pthread_mutex_t *connection = &connections[worker % connection_count];
    pthread_mutex_lock(connection);
    return connection;
}

FRAME void run_query(void)
{
    sink += (unsigned long)poll(&(struct pollfd){database[0], POLLIN, 0}, 1, QUERY_MS);
}

FRAME void render_reply(void)
{
    unsigned long state = sink;
    for (int i = 0; i < 100000; i++)
        state = state * state + 3;
    sink = state;
}

FRAME void *serve_requests(void *worker)
{
    for (;;) {
        pthread_mutex_t *connection = pool_acquire((long)worker);
        run_query();
        pthread_mutex_unlock(connection);
        render_reply();
    }
    return NULL;
}

FRAME void *await_work(void *unused)
{
    pthread_mutex_lock(&queue);
    for (;;)
        pthread_cond_wait(&has_work, &queue);
    return unused;
}

int main(int argc, char **argv)
{
    connection_count = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
    double seconds = argc > 2 ? strtod(argv[2], NULL) : 600;
    long idle_count = argc > 3 ? strtol(argv[3], NULL, 10) : 40;
    if (connection_count < 1 || connection_count > MAX_CONNECTIONS || pipe(database) < 0)
        return 2;
    for (int i = 0; i < MAX_CONNECTIONS; i++)
        pthread_mutex_init(&connections[i], NULL);
    pthread_attr_t small;
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, IDLE_STACK_BYTES);
    pthread_t thread;
    for (long i = 0; i < idle_count; i++)
        if (pthread_create(&thread, &small, await_work, NULL) != 0)
            return 1;
    for (long i = 0; i < WORKERS; i++)
        if (pthread_create(&thread, NULL, serve_requests, (void *)i) != 0)
            return 1;
    puts("ready");
    fflush(stdout);
    usleep((useconds_t)(seconds * 1e6));
    return 0;
}
