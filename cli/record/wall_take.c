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

/* A command has none yet: it joins at its exec. */
static void members_list(const struct order *order, pid_t pid, const struct job_watch *job,
                         struct family *out)
{
    CLEANUP(family_deinit) struct family family = {0};
    if (job)
        job_watch_visit_processes(job, on_process, out);
    else if (!order->command)
        family_list(pid, &family);
    for (size_t i = 0; i < family.count; i++)
        on_process(family.pids[i], out);
}

int wall_take_start(const struct order *order, struct wall_options wiring, pid_t pid,
                    const struct job_watch *job, struct wall **out, struct error *err)
{
    wiring.threads_per_tick = order->threads_per_tick;
    wiring.stack_bytes = order->stack_bytes;
    wiring.cache_bytes = CACHE_BYTES;
    /* First, since it can take long, and the threads' time counts from the sampler's creation. */
    CLEANUP(family_deinit) struct family members = {0};
    members_list(order, pid, job, &members);
    int status = job ? 0 : wall_check_access(pid, err);
    if (status == 0)
        status = wall_create(&wiring, out, err);
    if (status == 0)
        wall_set_processes(*out, members.pids, members.count);
    return status;
}

void wall_take_follow(struct wall *wall, const struct record *record)
{
    if (record->kind == RECORD_EXEC || record->kind == RECORD_FORK)
        wall_add_process(wall, record->pid);
}
