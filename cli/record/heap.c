#include "cli/record/heap.h"

#include "base/log.h"
#include "base/text.h"
#include "model/thread_state.h"

#define ONLY_JAVA                                                                                  \
    "--event alloc samples the Java heap; for a native program, try --event page-faults"

enum {
    DEFAULT_SAMPLES_PER_SECOND = 1000,
    FEWEST_SAMPLES_PER_SECOND = 100,
    FEWEST_SEEN_PCT = 2,
};

bool order_is_alloc(const struct order *order)
{
    return strcmp(order->event, EVENT_ALLOC) == 0;
}

int heap_options_fill(const struct order *order, struct profiler_options *options,
                      struct error *err)
{
    if (order->period)
        return error_set(err, -EINVAL,
                         "--event alloc has no period, as the JVM sizes its own buffers; "
                         "--frequency limits the samples a second");
    if (order->frequency_hz && order->frequency_hz < FEWEST_SAMPLES_PER_SECOND)
        return error_set(err, -EINVAL, "--event alloc takes a --frequency of %d or more",
                         FEWEST_SAMPLES_PER_SECOND);
    if (!order->stack_bytes)
        return error_set(err, -EINVAL,
                         "--event alloc finds the allocating method on the stack, so --stack-size "
                         "cannot be 0");
    TEXT_COPY(options->event, order->event);
    options->frequency_hz = order->frequency_hz ? order->frequency_hz : DEFAULT_SAMPLES_PER_SECOND;
    options->target_count = 1;
    options->targets[0].code = perf_software(PERF_COUNT_SW_DUMMY);
    cpu_set_fill(&options->targets[0].cpus);
    return 0;
}

int heap_start(struct allocations *allocations, const struct order *order, struct error *err)
{
    int status = allocations_arm(allocations, err);
    if (allocations_jvm_count(allocations) > 0 && status < 0)
        log_warning("%s", err->message);
    if (allocations_jvm_count(allocations) > 0 || order->command)
        return 0;
    if (status == 0 && order->pid)
        return error_set(
            err, -ENODATA,
            "process %d is no HotSpot JVM, and has none among its children. " ONLY_JAVA,
            order->pid);
    if (status == 0)
        log_warning("the job runs no JVM yet; any that it starts will be sampled");
    return status;
}

void heap_follow(struct allocations *allocations)
{
    struct error err;
    if (allocations_arm(allocations, &err) < 0)
        log_warning("%s", err.message);
}

int heap_check(const struct allocations *allocations, const struct order *order, struct error *err)
{
    double seen_pct = 100 * allocations_seen_share(allocations);
    if (seen_pct < FEWEST_SEEN_PCT)
        log_warning(
            "the JVM took its slow path so often that the probes were on for only %.2g%% of "
            "the bytes. The sum holds, but the shares lean to small objects; larger TLABs "
            "or a higher --frequency help",
            seen_pct);
    if (allocations_jvm_count(allocations) > 0)
        return 0;
    return error_set(err, -ENODATA, "the %s ran no HotSpot JVM that could be probed. " ONLY_JAVA,
                     order->job ? "job" : "command");
}
