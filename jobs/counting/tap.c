#include "jobs/counting/tap.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "host/clock.h"

/* The clock is never switched off, because its count tells how long the group was on the PMU. */
#define RESTING_PERIOD_NS (86400 * NS_PER_SEC)

static struct perf_event_attr attr_make(struct perf_code code, uint64_t sample_type,
                                        uint64_t period)
{
    struct perf_event_attr attr = perf_attr_timed(code, sample_type);
    attr.sample_period = period;
    attr.read_format = TIMELINE_READ_FORMAT;
    return attr;
}

int tap_open(struct tap *tap, const struct group_notice *group, const struct tap_style *style)
{
    struct perf_event_attr attr =
        attr_make(perf_software(PERF_COUNT_SW_CPU_CLOCK), style->sample_type, RESTING_PERIOD_NS);
    attr.sample_id_all = true; /* for the task in a record of throttling */
    int fd = perf_open(&attr, -1, group->cpu, group->leader_fd);
    *tap = (struct tap){.clock_fd = MAX(fd, -1), .move_fd = -1, .switch_fd = -1};
    return MIN(fd, 0);
}

static int output_join(int fd, int ring_fd)
{
    return fd == ring_fd || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0 ? 0 : last_errno();
}

/* The old one goes only once the new one records, so that no switch falls between them. */
static int sampler_replace(int *fd, struct perf_event_attr *attr, const struct group_notice *group,
                           int ring_fd)
{
    CLEANUP(close) int fresh = perf_open(attr, -1, group->cpu, group->leader_fd);
    int status = fresh < 0 ? fresh : output_join(fresh, ring_fd);
    if (status == 0) {
        fd_close(fd);
        *fd = fd_take(&fresh);
    }
    return status;
}

int tap_start(struct tap *tap, const struct group_notice *group, const struct tap_style *style,
              int ring_fd)
{
    int status = tap->switch_fd < 0 ? output_join(tap->clock_fd, ring_fd) : 0;
    if (status == 0 && style->move && tap->move_fd < 0) {
        struct perf_event_attr attr = attr_make(*style->move, style->sample_type, 1);
        status = sampler_replace(&tap->move_fd, &attr, group, ring_fd);
    }
    /* With a period of 1 the kernel never throttles a software event. */
    struct perf_event_attr attr =
        attr_make(perf_software(style->is_by_task ? PERF_COUNT_SW_CONTEXT_SWITCHES
                                                  : PERF_COUNT_SW_CGROUP_SWITCHES),
                  style->sample_type, 1);
    attr.task = style->is_by_task && tap->clock_fd == ring_fd;
    return status < 0 ? status : sampler_replace(&tap->switch_fd, &attr, group, ring_fd);
}

void tap_close(struct tap *tap)
{
    fd_close(&tap->switch_fd);
    fd_close(&tap->move_fd);
    fd_close(&tap->clock_fd);
}

int tap_read(const struct tap *tap, const struct group_notice *group, struct reading_of_group *out)
{
    uint64_t words[1 + 2 * (GROUP_MAX_MEMBERS + TAP_DESCRIPTORS + 1)];
    ssize_t byte_count = read(tap->clock_fd, words, sizeof words);
    if (byte_count < 0)
        return last_errno();
    out->time_ns = clock_monotonic_ns();
    return reading_decode(words, (size_t)byte_count, group->size, out) ? 0 : -EIO;
}

void tap_set_period(struct tap *tap, int64_t period_ns)
{
    if (period_ns == tap->period_ns)
        return;
    tap->period_ns = period_ns;
    uint64_t period = (uint64_t)(period_ns ? period_ns : RESTING_PERIOD_NS);
    ioctl(tap->clock_fd, PERF_EVENT_IOC_PERIOD, &period);
}

void tap_hear_switches(const struct tap *tap, bool is_on)
{
    ioctl(tap->switch_fd, is_on ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
}

bool tap_can_follow_cgroups(int cpu)
{
    struct perf_event_attr attr =
        attr_make(perf_software(PERF_COUNT_SW_CGROUP_SWITCHES), PERF_SAMPLE_CGROUP, 1);
    attr.disabled = true;
    CLEANUP(close) int fd = perf_open(&attr, -1, cpu, -1);
    return fd >= 0;
}
