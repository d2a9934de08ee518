#include "cli/record/wall_take.h"

#include "base/buffer.h"
#include "host/family.h"

enum {
    CACHE_BYTES = 64 << 20
};

/* We are among them when a shell, or a job, has itself recorded. */
static void on_process(pid_t pid, void *context)
{
    struct family *family = context;
    pid_t *slot = pid != getpid() ? ARRAY_PUSH(family->pids, family->count) : NULL;
    if (slot)
        *slot = pid;
}

void wall_take_follow_job(struct wall *wall, const struct job_watch *job)
{
    CLEANUP(family_deinit) struct family members = {0};
    job_watch_visit_processes(job, on_process, &members);
    wall_set_processes(wall, members.pids, members.count);
}

static void family_add(struct wall *wall, pid_t pid)
{
    CLEANUP(family_deinit) struct family family = {0};
    family_list(pid, &family);
    for (size_t i = 0; i < family.count; i++)
        if (family.pids[i] != getpid())
            wall_add_process(wall, family.pids[i]);
}

int wall_take_start(const struct order *order, struct wall_options wiring, pid_t pid,
                    const struct job_watch *job, struct wall **out, struct error *err)
{
    wiring.threads_per_tick = order->threads_per_tick;
    wiring.stack_bytes = order->stack_bytes;
    wiring.cache_bytes = CACHE_BYTES;
    int status = job ? 0 : wall_check_access(pid, err);
    if (status == 0)
        status = wall_create(&wiring, out, err);
    if (status < 0)
        return status;
    /* A command joins at its exec. */
    if (job)
        wall_take_follow_job(*out, job);
    else if (!order->command)
        family_add(*out, pid);
    return 0;
}

void wall_take_follow(struct wall *wall, const struct record *record)
{
    if (record->kind == RECORD_EXEC || record->kind == RECORD_FORK)
        wall_add_process(wall, record->pid);
}
