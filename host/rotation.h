/*
 * On which CPUs the kernel is rotating events because they do not all fit a PMU.
 *
 * A CPU-wide event always goes before a task's own. So when we starve a user's `perf stat CMD`, our
 * counters run all the time and show nothing. But while any event waits, the kernel keeps a
 * rotation timer on that CPU, one for each such PMU, and root can see it in /proc/timer_list.
 */
#pragma once

#include "host/cpus.h"

#define ROTATION_TIMER_LIST "/proc/timer_list"

/* Counts the rotation timers of each CPU in the file at `path`. It interrupts no CPU. */
int rotation_read(const char *path, uint8_t timers[CPU_LIMIT]);
