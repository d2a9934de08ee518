#include "profiler/cpu_event.h"

#include <time.h>

#include "host/clock.h"
#include "host/file.h"

/*
 * Stack copies fill a ring in few samples. Waking at half gives each visit twice the samples, and
 * is in time if the other half lasts while the reader is busy, which it can be for a quarter
 * second.
 */
static uint32_t wakeup_bytes_of(const struct cpu_event_order *order)
{
    const struct profiler_options *options = order->options;
    size_t half_bytes = order->ring_bytes / 2;
    bool has_time = options->stack_bytes && !options->period &&
                    options->frequency_hz * options->stack_bytes / 4 <= half_bytes;
    return (uint32_t)(has_time ? half_bytes : half_bytes / 2);
}

static struct perf_event_attr attr_for(const struct cpu_event_order *order)
{
    static const struct perf_code silent = {.type = PERF_TYPE_SOFTWARE,
                                            .config = PERF_COUNT_SW_DUMMY};
    const struct profiler_options *options = order->options;
    const struct perf_code *code = order->code;
    struct perf_event_attr attr = perf_attr_for(code ? code : &silent);
    attr.exclude_kernel |= !code && order->only_holds_ring;
    attr.freq = code && !options->period;
    if (code)
        attr.sample_period = options->period ? options->period : options->frequency_hz;
    attr.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
    attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.sample_id_all = 1;
    /* Only software events heed this; hardware ones ignore or refuse it. */
    attr.exclude_idle = attr.type == PERF_TYPE_SOFTWARE;
    if (code && options->stack_bytes) {
        attr.sample_regs_user = RECORD_REGISTERS;
        attr.sample_stack_user = (uint32_t)options->stack_bytes;
        attr.exclude_callchain_user = 1;
        attr.exclude_callchain_kernel = attr.exclude_kernel;
    }
    attr.disabled = order->only_holds_ring;
    attr.use_clockid = 1;
    attr.clockid = CLOCK_MONOTONIC;
    attr.watermark = 1;
    attr.wakeup_watermark = wakeup_bytes_of(order);
    return attr;
}

/* Cgroups in samples take Linux 5.7, and a newer kernel can be built without them too. */
static int open_with_cgroups_or_not(struct perf_event_attr *attr, pid_t pid, int cpu,
                                    struct record_format *format)
{
    format->has_cgroups = true;
    attr->sample_type = record_sample_type(format);
    int fd = perf_open(attr, pid, cpu, -1);
    if (fd != -EINVAL)
        return fd;
    format->has_cgroups = false;
    attr->sample_type = record_sample_type(format);
    return perf_open(attr, pid, cpu, -1);
}

static int open_with_best_features(struct perf_event_attr *attr, pid_t pid, int cpu,
                                   enum features best, struct record_format *format)
{
    int fd = -EINVAL;
    for (enum features features = best; features <= FEATURES_BASIC && fd == -EINVAL; features++) {
        attr->build_id = features <= FEATURES_BUILD_IDS;
        attr->ksymbol = features <= FEATURES_KERNEL_SYMBOLS;
        format->has_build_ids = attr->build_id;
        fd = open_with_cgroups_or_not(attr, pid, cpu, format);
    }
    return fd;
}

static uint64_t sample_gap_of(const struct profiler_options *options, const struct perf_code *code)
{
    if (!code)
        return 0;
    if (options->period)
        return perf_code_is_clock(code) ? options->period : 0;
    return options->frequency_hz ? NS_PER_SEC / options->frequency_hz : 0;
}

int cpu_event_create(const struct cpu_event_order *order, struct cpu_event **out)
{
    CLEANUP(cpu_event_destroy) struct cpu_event *event = calloc(1, sizeof *event);
    if (!event)
        return -ENOMEM;
    struct perf_event_attr attr = attr_for(order);
    event->lane.format.period = order->options->period;
    event->lane.format.has_stacks = attr.sample_stack_user > 0;
    event->fd = open_with_best_features(&attr, order->only_holds_ring ? 0 : -1, order->cpu,
                                        order->best_features, &event->lane.format);
    if (event->fd < 0)
        return event->fd;
    int status = ring_map(&event->lane.ring, event->fd, order->ring_bytes);
    if (status < 0)
        return status == -EPERM || status == -ENOMEM ? -ENOBUFS : status;
    event->is_sampling = order->code != NULL;
    event->attr = attr;
    event->checked_ns = clock_monotonic_ns();
    event->lane.sample_gap_ns = sample_gap_of(order->options, order->code);
    *out = TAKE(event);
    return 0;
}

void cpu_event_destroy(struct cpu_event *event)
{
    if (!event)
        return;
    ring_unmap(&event->lane.ring);
    fd_close(&event->fd);
    free(event);
}

bool cpu_event_has_news(const struct cpu_event *event)
{
    const struct ring *ring = &event->lane.ring;
    return !event->was_offline && ring_free_bytes(ring) < ring->size_bytes;
}

/* If its CPU has gone and returned unseen, only the event's clock shows that. */
bool cpu_event_check(struct cpu_event *event, double *sampled_ns)
{
    struct {
        uint64_t count, enabled_ns, running_ns;
    } times;
    int64_t elapsed_ns = clock_monotonic_ns() - event->checked_ns;
    if (read(event->fd, &times, sizeof times) != sizeof times)
        return false;
    int64_t enabled_ns = (int64_t)(times.enabled_ns - event->enabled_ns);
    if (event->is_sampling)
        *sampled_ns += (double)(times.running_ns - event->running_ns);
    event->enabled_ns = times.enabled_ns;
    event->running_ns = times.running_ns;
    event->checked_ns = clock_monotonic_ns();
    /* The two clocks differ by what NTP slews, and by their resolution. */
    return !event->was_offline && enabled_ns >= elapsed_ns - elapsed_ns / 8 - 10 * NS_PER_MS;
}
