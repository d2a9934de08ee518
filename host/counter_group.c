#include "host/counter_group.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"

int counter_group_open(struct counter_group *group, const struct perf_code *codes, int size,
                       int cpu)
{
    *group = (struct counter_group){0};
    if (size > GROUP_MAX_MEMBERS)
        return -EINVAL;
    for (int i = 0; i < size; i++) {
        struct perf_event_attr attr = perf_attr_timed(codes[i], 0);
        attr.read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
        attr.disabled = i == 0;
        /* No effect on a CPU-wide event, except that Arm then checks that the leader fits too. */
        attr.enable_on_exec = i == 0;
        int fd = perf_open(&attr, -1, cpu, i == 0 ? -1 : group->fds[0]);
        if (fd < 0) {
            counter_group_close(group);
            return fd;
        }
        group->fds[group->size++] = fd;
    }
    return 0;
}

void counter_group_close(struct counter_group *group)
{
    while (group->size > 0)
        fd_close(&group->fds[--group->size]);
}

void counter_group_switch(const struct counter_group *group, bool is_on)
{
    if (group->size > 0)
        ioctl(group->fds[0], is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

struct kernel_reading {
    uint64_t size;
    struct group_counts totals;
    uint64_t room_for_watchers[8];
};

static int kernel_read(int fd, struct kernel_reading *reading)
{
    ssize_t bytes = read(fd, reading, sizeof *reading);
    if (bytes < 0)
        return last_errno();
    size_t header_bytes = offsetof(struct kernel_reading, totals.counts);
    bool is_whole = (size_t)bytes > header_bytes &&
                    (size_t)bytes == header_bytes + reading->size * sizeof(uint64_t);
    return is_whole ? 0 : -EIO;
}

static int totals_read(const struct counter_group *group, struct group_counts *totals)
{
    struct kernel_reading reading = {0};
    int status = kernel_read(group->fds[0], &reading);
    *totals = reading.totals;
    if (status < 0 || reading.size >= (uint64_t)group->size)
        return status;
    /* Taking a CPU offline breaks its groups up, but each member keeps its last count. */
    for (int i = 1; i < group->size; i++) {
        status = kernel_read(group->fds[i], &reading);
        if (status < 0 || reading.size != 1)
            return -EIO;
        totals->counts[i] = reading.totals.counts[0];
    }
    return 0;
}

int counter_group_read(struct counter_group *group, struct group_counts *delta)
{
    *delta = (struct group_counts){0};
    struct group_counts now;
    int status = group->size > 0 ? totals_read(group, &now) : -EBADF;
    if (status < 0)
        return status;
    const struct group_counts *last = &group->last;
    bool went_back = now.enabled_ns < last->enabled_ns || now.running_ns < last->running_ns;
    struct group_counts change = {
        .enabled_ns = now.enabled_ns - last->enabled_ns,
        .running_ns = now.running_ns - last->running_ns,
    };
    for (int i = 0; i < group->size; i++) {
        change.counts[i] = now.counts[i] - last->counts[i];
        went_back |= change.counts[i] > INT64_MAX;
    }
    group->last = now;
    if (went_back)
        return -ERANGE;
    *delta = change;
    return 0;
}

int counter_group_try(const struct perf_code *codes, int size, int cpu)
{
    struct counter_group group;
    int status = counter_group_open(&group, codes, size, cpu);
    counter_group_close(&group);
    return status;
}
