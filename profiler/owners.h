/*
 * Whose is each sample? Only the agent knows runs, so the profiler asks it, over a SOCK_SEQPACKET
 * socket of their own. Both ends are here. Each belongs to one thread.
 *
 * A question is one packet: a serial number and a list of `struct origin`. Its answer has the same
 * number and one run for each. Both ends are the same program, so the bytes are in host order.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    OWNERS_MAX_ORIGINS = 4096
};

/* Where and when a sample was taken. */
struct origin {
    int64_t time_ns;
    uint64_t cgroup_id; /* in the hierarchy that has the perf_event controller; 0 if not known */
    int64_t pid;        /* -1 in the last instants of a task */
};

/* The profiler's end. It starts as zeros but for `fd`, which it does not own. */
struct asker {
    int fd;
    uint64_t serial;
    int64_t silent_until_ns; /* after a question went unanswered */
};

/*
 * Fills in one run for each origin, waiting `patience_ns` at most. If it fails, all are
 * RUN_UNATTRIBUTED. An agent that did not answer is left alone until it does, or for a while.
 */
int owners_ask(struct asker *asker, const struct origin *origins, size_t count, uint64_t *runs,
               int64_t patience_ns);

/* The run (model/job.h) that a task belonged to at a time on the monotonic clock. */
typedef uint64_t owner_fn(pid_t pid, uint64_t cgroup_id, int64_t time_ns, void *context);

/* The agent's end. Either function may be NULL. */
struct owners {
    void (*catch_up)(void *context); /* called once for a question, before `owner_of` */
    owner_fn *owner_of;
    void *context;
};

/*
 * Answers one question and never waits. -EAGAIN if there is none, -EPIPE once the other end has
 * closed, and -EBADMSG for a packet that is no question.
 */
int owners_answer(int fd, const struct owners *owners);
