/* One look at another process's thread, through /proc. The thread does not notice. Any thread. */
#pragma once

#include <stddef.h>
#include <sys/types.h>

#include "profiler/wall/calls.h"

/* The scheduler's sums for a thread. They lag while it runs or waits for a CPU. */
struct schedule {
    int64_t time_ns; /* when they were read */
    int64_t ran_ns;
    int64_t queued_ns;
    uint64_t turns; /* on a CPU */
};

/* It never blocks. */
int schedule_read(pid_t pid, pid_t tid, struct schedule *out);

/* For reading it again and again, since opening costs more than reading. */
int schedule_open(pid_t pid, pid_t tid);
int schedule_reread(int fd, struct schedule *out);

static inline bool schedule_has_run(const struct schedule *before, const struct schedule *after)
{
    return before->turns != after->turns || before->ran_ns != after->ran_ns;
}

enum sight {
    SIGHT_GONE,
    SIGHT_RUNNING, /* or waiting for a CPU */
    SIGHT_BLOCKED,
};

/* Where a thread is blocked. */
struct stop {
    enum wait_kind kind;
    bool is_32_bit;
    bool is_copy_full;
    uint64_t address; /* 0 if it is not known */
    uint64_t stack_pointer;
    uint8_t *copy; /* from there up */
    size_t copy_bytes;
};

struct look {
    pid_t pid;
    pid_t tid;
    enum sight sight;
    bool is_denied;
    bool is_lasting; /* `stop` holds for as long as `schedule` stays the same */
    struct schedule schedule;
    struct stop stop;
};

/*
 * Fills in all but the ids. `room` is for the copy, which is kept only if the thread has not run
 * meanwhile. It blocks for as long as the process's memory or its exec does.
 */
void look_take(struct look *look, uint8_t *room, size_t room_bytes);

/* The same without finding out where the thread is. It never blocks. */
void look_glance(struct look *look);

/* 0 if we may see where the thread is. */
int look_try(pid_t pid, pid_t tid);
