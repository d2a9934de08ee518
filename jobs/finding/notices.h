/*
 * What the kernel tells us as it happens, in order of time: cgroups made and removed, and processes
 * moved, forked, exec'd and ended. All that concerns cgroups comes from tracepoints and wakes the
 * loop at once. The rest waits in a ring until that is read or half full. It belongs to the loop's
 * thread.
 */
#pragma once

#include <event2/event.h>

#include "host/mounts.h"
#include "host/tracefs.h"

enum notice_kind {
    NOTICE_OTHER,
    NOTICE_FOLDER_MADE,
    NOTICE_FOLDER_REMOVED,
    NOTICE_MOVE,
    NOTICE_FORK, /* of a process; threads are left out */
    NOTICE_EXEC,
    NOTICE_EXIT, /* of any thread, whose id is in `pid` */
    NOTICE_LOSS, /* some notices are missing */
};

struct notice {
    enum notice_kind kind;
    int64_t time_ns;
    pid_t pid;
    pid_t actor; /* the parent, or the one who did the move */
    int hierarchy_number;
    uint64_t inode;      /* of the folder; before Linux 5.5 it is some other number */
    const char *path;    /* the kernel's */
    const char *command; /* of the process that was moved */
};

typedef void notice_fn(const struct notice *notice, void *context);

enum {
    NOTICES_DESCRIPTORS = 5 /* on each CPU */
};

struct notices;

/* It has no CPU yet. `on_wake` should drain. NULL if memory runs out. */
struct notices *notices_create(struct event_base *loop, const struct mounts *mounts,
                               event_callback_fn on_wake, void *context);
void notices_destroy(struct notices *notices);

/* The tracepoint of a move; or NULL, with the reason, if there are no notices about cgroups. */
const struct perf_code *notices_move_code(const struct notices *notices, struct error *why_not);

/*
 * Returns the last failure. A CPU that is new, or was forgotten, counts as a loss of notices. If
 * the first CPU refuses the tracepoints, all go without.
 */
int notices_follow_cpus(struct notices *notices, const struct cpu_set *cpus);
void notices_forget_cpu(struct notices *notices, int cpu);

/* What wakes the loop. Below the first, a timer does too, ten times a second. */
enum wakes {
    WAKES_ON_CGROUPS_AND_EXECS,
    WAKES_ON_CGROUPS,
    WAKES_ON_TIMER_ALONE,
};

void notices_set_wakes(struct notices *notices, enum wakes wakes);
enum wakes notices_wakes(const struct notices *notices);

/* Delivers what has happened, and returns up to when. */
int64_t notices_drain(struct notices *notices, notice_fn *deliver, void *context);
