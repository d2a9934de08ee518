/*
 * Perf events that each follow one thread and its offspring on one CPU, and write into that CPU's
 * ring. The ring belongs to an event on ourselves, since one on a thread that has ended would be
 * readable for ever. It starts as {0}. One thread at a time.
 */
#pragma once

#include <poll.h>

#include "host/perf.h"

struct followers {
    struct pollfd *events;
    size_t count;
};

/* `ring_fd` is on the same CPU and has the same clock. -ESRCH if the thread has ended. */
int followers_add(struct followers *followers, struct perf_event_attr attr, pid_t tid, int cpu,
                  int ring_fd);

/* The same, but an exec takes it out where the kernel can do that. */
int followers_add_until_exec(struct followers *followers, struct perf_event_attr attr, pid_t tid,
                             int cpu, int ring_fd);

/* Closes those whose thread has ended, and all its offspring too. */
void followers_sweep(struct followers *followers);

void followers_deinit(struct followers *followers);

struct following {
    int (*follow)(pid_t tid, void *context);
    bool (*has_inherited)(pid_t tid, void *context); /* NULL if following twice does no harm */
    void *context;
};

/*
 * Calls `follow` for each thread of a running process, and of its offspring if asked. It looks
 * again for those that were started meanwhile by one that was not yet followed.
 */
int follow_threads(pid_t pid, bool with_offspring, struct following following);

/* Puts the cause of a failure to follow one's own or another's process, and its remedy, in `err`.
 */
int followers_explain(int status, pid_t pid, struct error *err);
