/*
 * On which CPUs the kernel is rotating events because they do not all fit a PMU.
 *
 * A CPU-wide event always goes before a task's own. So when we starve a user's `perf stat CMD`, our
 * counters run all the time and show nothing. But while any event waits, the kernel keeps a
 * rotation timer on that CPU, one for each such PMU, and root can see it in /proc/timer_list.
 *
 * The kernel's time to write that file grows with the square of a CPU's timers, of which any user
 * can have thousands, and nothing interrupts it. So a thread reads it, and is not waited for long.
 */
#pragma once

#include "base/log.h"
#include "host/cpus.h"
#include "host/mounts.h"

/* Starts with the first two set, and the rest 0. For one thread at a time. */
struct rotation_reader {
    char path[MOUNT_PATH_BYTES + sizeof "/timer_list"];
    int64_t patience_ns;
    struct survey *unfinished;
    int64_t rests_until_ns;
    struct complaint slow;
};

/*
 * Counts the rotation timers of each CPU. It interrupts no CPU. -EBUSY if the file takes longer
 * than the patience. If that was CPU time, it is then left alone for a thousand times as long.
 */
int rotation_read(struct rotation_reader *reader, uint8_t timers[CPU_LIMIT]);

/* Does not wait for the thread. */
void rotation_reader_deinit(struct rotation_reader *reader);
