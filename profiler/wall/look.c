#include "profiler/wall/look.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/clock.h"
#include "host/memory.h"

#define STATE_LINE "\nState:\t"

enum {
    TEXT_BYTES = 256,
    ATTEMPTS = 3,
};

static int task_open(pid_t pid, pid_t tid, const char *name)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/%s", pid, tid, name);
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    return fd < 0 ? last_errno() : fd;
}

/* The start of a file, with one read and no allocation. It passes on a failure to open. */
static int text_read(int fd, char text[TEXT_BYTES])
{
    ssize_t size = fd < 0 ? 0 : pread(fd, text, TEXT_BYTES - 1, 0);
    text[MAX(size, 0)] = '\0';
    return size < 0 ? last_errno() : MIN(fd, 0);
}

static int task_read(pid_t pid, pid_t tid, const char *name, char text[TEXT_BYTES])
{
    CLEANUP(close) int fd = task_open(pid, tid, name);
    return text_read(fd, text);
}

int schedule_open(pid_t pid, pid_t tid)
{
    return task_open(pid, tid, "schedstat");
}

int schedule_reread(int fd, struct schedule *out)
{
    char text[TEXT_BYTES];
    int status = text_read(fd, text);
    char *next = text;
    out->time_ns = clock_monotonic_ns();
    out->ran_ns = strtoll(next, &next, 10);
    out->queued_ns = strtoll(next, &next, 10);
    out->turns = strtoull(next, &next, 10);
    return status;
}

int schedule_read(pid_t pid, pid_t tid, struct schedule *out)
{
    CLEANUP(close) int fd = schedule_open(pid, tid);
    return schedule_reread(fd, out);
}

/* From `status`, because `stat` waits for an exec to end. */
static char task_state_read(const struct look *look)
{
    char text[TEXT_BYTES];
    task_read(look->pid, look->tid, "status", text);
    const char *line = strstr(text, STATE_LINE);
    return line ? line[strlen(STATE_LINE)] : 'X';
}

static bool is_dead(char task_state)
{
    return task_state == 'X' || task_state == 'Z';
}

void look_glance(struct look *look)
{
    char task_state = task_state_read(look);
    look->stop = (struct stop){.kind = call_wait_kind(NULL, task_state)};
    look->sight = task_state == 'R' ? SIGHT_RUNNING : SIGHT_BLOCKED;
    look->is_lasting = false;
    if (is_dead(task_state) || schedule_read(look->pid, look->tid, &look->schedule) < 0)
        look->sight = SIGHT_GONE;
}

/* The copy ends early at the first page that is not there. */
static void stack_copy(struct look *look, uint8_t *room, size_t room_bytes)
{
    struct stop *stop = &look->stop;
    ssize_t size =
        memory_read(look->tid, &(struct memory_piece){stop->stack_pointer, room, room_bytes}, 1);
    look->is_denied = size == -EPERM;
    stop->copy = room;
    stop->copy_bytes = (size_t)MAX(size, 0);
    stop->is_copy_full = stop->copy_bytes == room_bytes;
}

/* 1 if the thread is blocked, and 0 if it is not. */
static int stop_read(struct look *look, struct call *call, uint8_t *room, size_t room_bytes)
{
    char text[TEXT_BYTES];
    struct schedule before;
    int status = schedule_read(look->pid, look->tid, &before);
    if (status == 0)
        status = task_read(look->pid, look->tid, "syscall", text);
    if (status < 0)
        return status;
    look->schedule = before;
    if (!call_parse(text, call))
        return 0;
    look->stop = (struct stop){.is_32_bit = call_is_32_bit(call),
                               .address = call->address,
                               .stack_pointer = call->stack_pointer};
    if (room_bytes > 0)
        stack_copy(look, room, room_bytes);
    status = schedule_read(look->pid, look->tid, &look->schedule);
    /* It was off the CPU after the first reading, so any step since then has begun a new turn. */
    look->is_lasting = look->schedule.turns == before.turns;
    return status < 0 ? status : 1;
}

void look_take(struct look *look, uint8_t *room, size_t room_bytes)
{
    *look = (struct look){.pid = look->pid, .tid = look->tid};
    struct call call;
    int found = stop_read(look, &call, room, room_bytes);
    if (found == -EACCES || found == -EPERM) {
        look->is_denied = true;
        look_glance(look);
        return;
    }
    look->sight = found < 0 ? SIGHT_GONE : SIGHT_RUNNING;
    if (found <= 0)
        return;
    for (int i = 1; i < ATTEMPTS && !look->is_lasting; i++) {
        struct call again;
        if (stop_read(look, &again, room, room_bytes) > 0)
            call = again;
    }
    if (!look->is_lasting)
        look->stop.copy_bytes = look->stop.is_copy_full = 0;
    char task_state = task_state_read(look);
    look->stop.kind = call_wait_kind(&call, task_state);
    look->sight = is_dead(task_state) ? SIGHT_GONE : SIGHT_BLOCKED;
}

int look_try(pid_t pid, pid_t tid)
{
    char text[TEXT_BYTES];
    return task_read(pid, tid, "syscall", text);
}
