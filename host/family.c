#include "host/family.h"

#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/text.h"
#include "host/lines.h"

enum {
    MAX_PROCESSES = 1 << 18
};

struct walk {
    struct family *family;
    int status;
};

static void on_process(pid_t pid, void *context)
{
    struct walk *walk = context;
    struct family *family = walk->family;
    pid_t *slot = family->count < MAX_PROCESSES ? ARRAY_PUSH(family->pids, family->count) : NULL;
    if (slot)
        *slot = pid;
    else
        walk->status = -ENOMEM;
}

static void on_thread(pid_t tid, void *walk)
{
    process_list_children(tid, on_process, walk);
}

int family_list(pid_t root, struct family *out)
{
    if (!process_exists(root))
        return -ESRCH;
    struct walk walk = {out, 0};
    on_process(root, &walk);
    for (size_t i = 0; i < out->count && walk.status == 0; i++)
        if (i == 0 || out->pids[i] != getpid())
            process_list_threads(out->pids[i], on_thread, &walk);
    return walk.status;
}

void family_deinit(struct family *family)
{
    free(family->pids);
    *family = (struct family){0};
}

struct task_status {
    pid_t pid;
    bool is_dead;
};

static void on_status_line(char *line, void *context)
{
    struct task_status *status = context;
    if (text_starts_with(line, "Tgid:"))
        status->pid = (pid_t)strtol(line + strlen("Tgid:"), NULL, 10);
    status->is_dead |= text_starts_with(line, "State:\tZ") || text_starts_with(line, "State:\tX");
}

static struct task_status status_read(pid_t tid)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", tid);
    struct task_status status = {.pid = -ESRCH};
    lines_read(path, on_status_line, &status);
    return status;
}

pid_t family_process_of(pid_t tid)
{
    return status_read(tid).pid;
}

bool family_process_has_ended(pid_t pid)
{
    return !process_exists(pid) || (status_read(pid).is_dead && !process_has_other_threads(pid));
}
