#include "history/archive_task.h"

#include <malloc.h>

#include "host/thread.h"

/* Returns how many were given up. */
static int batch_append(const struct task *task)
{
    int given_up = 0;
    for (size_t i = 0; i < task->window_count; i++)
        given_up += vault_append(task->vault, task->windows[i]) != 0;
    return given_up;
}

void task_run(void *context)
{
    struct task *task = context;
    int64_t before_ns = thread_cpu_ns();
    vault_resize(task->vault, task->max_bytes);
    if (task->kind == TASK_OPEN)
        task->running_count = vault_start(task->vault, &task->running);
    else if (task->kind == TASK_APPEND)
        task->status = vault_append(task->vault, task->windows[0]);
    else if (task->kind == TASK_SPILL)
        vault_spill(task->vault, task->windows[0]);
    else if (task->kind == TASK_BATCH)
        task->status = batch_append(task);
    else if (task->kind == TASK_ANSWER)
        task->status = vault_answer(task->vault, &task->question, &task->answer, &task->err);
    else
        vault_close(task->vault);
    task->report = vault_report(task->vault);
    /* Or the largest answer or roll-up so far would set the resident size for good. */
    malloc_trim(0);
    task->cpu_ns = thread_cpu_ns() - before_ns;
}

void task_hold(struct task *task, const struct window *window)
{
    task->windows[task->window_count++] = window_retain(window);
}
