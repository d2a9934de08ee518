/* One piece of work for the archive's thread, and all that this thread touches. */
#pragma once

#include "history/archive_vault.h"
#include "model/backlog.h"

enum task_kind {
    TASK_NONE,
    TASK_OPEN,
    TASK_APPEND, /* the first window of the backlog */
    TASK_SPILL,  /* the same, to memory */
    TASK_BATCH,  /* the whole backlog, when there is only memory */
    TASK_ANSWER,
    TASK_CLOSE,
};

struct task {
    enum task_kind kind;
    struct vault *vault;
    int64_t max_bytes;
    const struct window *windows[BACKLOG_ROOM + 2]; /* each with a reference of the task's own */
    size_t window_count;
    struct question question;

    int status;
    struct error err;
    struct message answer;
    int64_t cpu_ns;
    struct job *running;
    size_t running_count;
    struct vault_report report;
};

/* Adds a window, before the task is started. */
void task_hold(struct task *task, const struct window *window);

/* The worker's call. `context` is the task. */
void task_run(void *context);
