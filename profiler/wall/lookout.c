#include "profiler/wall/lookout.h"

#include <stdatomic.h>

#include "base/cleanup.h"
#include "host/clock.h"
#include "host/worker.h"

#define PATIENCE_NS (500 * NS_PER_MS)

/* A thread and all that it touches, so that both can be left behind. */
struct scout {
    struct worker *worker;
    _Atomic pid_t pid; /* that it is reading, or 0 */
    struct look looks[LOOKOUT_BATCH];
    size_t count;
    size_t stack_bytes;
    uint8_t rooms[];
};

struct lookout {
    size_t stack_bytes;
    struct scout *scout; /* NULL if none could be had */
    struct scout *stuck[LOOKOUT_MAX_STUCK];
    size_t stuck_count;
};

static void scout_run(void *context)
{
    struct scout *scout = context;
    for (size_t i = 0; i < scout->count; i++) {
        atomic_store(&scout->pid, scout->looks[i].pid);
        look_take(&scout->looks[i], scout->rooms + i * scout->stack_bytes, scout->stack_bytes);
    }
    atomic_store(&scout->pid, 0);
}

static int scout_create(size_t stack_bytes, struct scout **out, struct error *err)
{
    CLEANUP(free) struct scout *scout = calloc(1, sizeof *scout + LOOKOUT_BATCH * stack_bytes);
    if (!scout)
        return error_no_memory(err);
    scout->stack_bytes = stack_bytes;
    struct worker_options options = {.name = "wall", .call = scout_run, .context = scout};
    int status = worker_create(&options, &scout->worker, err);
    if (status == 0)
        *out = TAKE(scout);
    return status;
}

static void scout_destroy(struct scout *scout)
{
    if (scout)
        worker_destroy(scout->worker);
    free(scout);
}

int lookout_create(size_t stack_bytes, struct lookout **out, struct error *err)
{
    CLEANUP(free) struct lookout *lookout = calloc(1, sizeof *lookout);
    if (!lookout)
        return error_no_memory(err);
    lookout->stack_bytes = stack_bytes;
    int status = scout_create(stack_bytes, &lookout->scout, err);
    if (status == 0)
        *out = TAKE(lookout);
    return status;
}

static void stuck_reap(struct lookout *lookout)
{
    for (size_t i = lookout->stuck_count; i-- > 0;) {
        if (!worker_wait(lookout->stuck[i]->worker, 0))
            continue;
        scout_destroy(lookout->stuck[i]);
        lookout->stuck[i] = lookout->stuck[--lookout->stuck_count];
    }
}

void lookout_destroy(struct lookout *lookout)
{
    if (!lookout)
        return;
    stuck_reap(lookout);
    scout_destroy(lookout->scout);
    free(lookout);
}

static bool can_read(const struct lookout *lookout, pid_t pid)
{
    for (size_t i = 0; i < lookout->stuck_count; i++)
        if (atomic_load(&lookout->stuck[i]->pid) == pid)
            return false;
    return lookout->scout;
}

/* False if it has hung. */
static bool scout_send(struct lookout *lookout)
{
    worker_start(lookout->scout->worker);
    if (worker_wait(lookout->scout->worker, clock_monotonic_ns() + PATIENCE_NS))
        return true;
    lookout->stuck[lookout->stuck_count++] = TAKE(lookout->scout);
    return false;
}

size_t lookout_take(struct lookout *lookout, struct look *looks, size_t count)
{
    stuck_reap(lookout);
    if (!lookout->scout && lookout->stuck_count < LOOKOUT_MAX_STUCK)
        scout_create(lookout->stack_bytes, &lookout->scout, NULL);
    struct scout *scout = lookout->scout;
    size_t sent = 0;
    for (size_t i = 0; i < count; i++)
        if (can_read(lookout, looks[i].pid))
            scout->looks[sent++] = looks[i];
    if (sent > 0) {
        scout->count = sent;
        sent = scout_send(lookout) ? sent : 0;
    }
    for (size_t i = 0, next = 0; i < count; i++) {
        if (next < sent && scout->looks[next].tid == looks[i].tid)
            looks[i] = scout->looks[next++];
        else
            look_glance(&looks[i]);
    }
    return count - sent;
}
