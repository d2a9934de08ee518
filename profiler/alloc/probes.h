/*
 * The CPU's breakpoints on a JVM's two allocation slow paths, and the rings that their samples go
 * to. They change no code, new threads inherit them, and the kernel takes them out when we end,
 * however that happens. One thread at a time.
 */
#pragma once

#include "base/cleanup.h"
#include "profiler/alloc/pace.h"
#include "profiler/followers.h"
#include "profiler/stream.h"

struct probes;

/* One JVM's. It starts as {0} but for the addresses. */
struct breakpoints {
    uint64_t addresses[PROBE_KINDS];
    struct followers of_kind[PROBE_KINDS];
    bool is_paused[PROBE_KINDS];
};

int probes_create(uint64_t stack_bytes, struct probes **out, struct error *err);
void probes_destroy(struct probes *probes);

/* Sets them in all threads of a process. -ESRCH if it has ended. */
int probes_arm(struct probes *probes, pid_t pid, struct breakpoints *breakpoints,
               struct error *err);

void breakpoints_pause(struct breakpoints *breakpoints, const bool is_paused[PROBE_KINDS]);
void breakpoints_deinit(struct breakpoints *breakpoints);

/*
 * Sleeps until a few samples have come, `other_fd` is readable, or the deadline. Returns whether it
 * was only the first, and the rings have room for more.
 */
bool probes_wait(struct probes *probes, int other_fd, int64_t deadline_ns);

/* Shows each record once ahead of its delivery, in the order of its CPU alone. */
void probes_preview(struct probes *probes, record_fn *visit, void *context);

void probes_drain(struct probes *probes, int64_t until_ns, record_fn *deliver, void *context);
