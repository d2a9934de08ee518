/*
 * rival task|cpu|pinned COUNTERS SECONDS
 *
 * Another user of the PMU. It wants that many counters: as one group on itself while it spins, as
 * one group on CPU 0, or pinned one by one on CPU 0. Each second it prints the share of it that
 * they ran.
 */
#include <linux/perf_event.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

struct reading {
    uint64_t count, enabled_ns, running_ns;
};

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int counters_open(const char *mode, long count)
{
    int is_task = strcmp(mode, "task") == 0;
    int leader = -1;
    for (long i = 0; i < count; i++) {
        struct perf_event_attr attr = {
            .size = sizeof attr,
            .config = PERF_COUNT_HW_INSTRUCTIONS,
            .read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
            .pinned = strcmp(mode, "pinned") == 0,
        };
        long fd = syscall(SYS_perf_event_open, &attr, is_task ? 0 : -1, is_task ? -1 : 0,
                          attr.pinned ? -1 : leader, 0);
        if (fd < 0)
            return -1;
        leader = i == 0 ? (int)fd : leader;
    }
    return leader;
}

int main(int argc, char **argv)
{
    int fd = argc == 4 ? counters_open(argv[1], strtol(argv[2], NULL, 10)) : -1;
    struct reading last;
    if (fd < 0 || read(fd, &last, sizeof last) != sizeof last) {
        perror("rival task|cpu|pinned COUNTERS SECONDS");
        return 1;
    }
    for (long second = strtol(argv[3], NULL, 10); second > 0; second--) {
        double end = now() + 1;
        if (strcmp(argv[1], "task") != 0)
            sleep(1);
        /* Reading the clock is slow in an emulator, so most of the time goes on something else. */
        while (now() < end)
            for (int i = 0; i < 20000; i++)
                __asm__ volatile("");
        struct reading next;
        if (read(fd, &next, sizeof next) != sizeof next)
            return 1;
        printf("%.4f\n", (double)(next.running_ns - last.running_ns) /
                             (double)(next.enabled_ns - last.enabled_ns));
        last = next;
    }
    return 0;
}
