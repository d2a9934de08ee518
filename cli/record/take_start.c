/* Opens what a take samples with, and closes it. */
#include "agent/setup.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/record/take_state.h"
#include "cli/shared/verb.h"
#include "host/clock.h"

enum {
    DEFAULT_FREQUENCY_HZ = 499 /* a prime, so that it beats against no timer */
};

static int options_fill(struct take *take, struct error *err)
{
    const struct order *order = take->order;
    if (order_is_alloc(order))
        return heap_options_fill(order, &take->options, err);
    CLEANUP(event_deinit) struct event event = {0};
    int status =
        event_resolve(take->node, order->is_wall ? "cpu-clock" : order->event, &event, err);
    if (status < 0)
        return status;
    struct profiler_options *options = &take->options;
    TEXT_COPY(options->event, order->event);
    options->stack_bytes = order->stack_bytes;
    if (!order->has_stack_size && order->stack_bytes < order_java_stack_bytes())
        options->java_stack_bytes = order_java_stack_bytes();
    options->period = order->period || order->frequency_hz ? order->period : event.period;
    if (!options->period)
        options->frequency_hz = order->frequency_hz ? order->frequency_hz : DEFAULT_FREQUENCY_HZ;
    return setup_targets(take->node, &event, options, err);
}

int take_create(const struct config *config, const struct order *order, struct take **out,
                struct error *err)
{
    CLEANUP(take_destroy) struct take *take = calloc(1, sizeof *take);
    if (!take)
        return error_no_memory(err);
    take->config = config;
    take->order = order;
    take->end_ns = INT64_MAX;
    verb_prepare_lookups();
    int status = setup_node(config, &take->node, err);
    if (status == 0)
        status = options_fill(take, err);
    if (status == 0)
        *out = TAKE(take);
    return status;
}

void take_destroy(struct take *take)
{
    if (!take)
        return;
    trigger_destroy(take->trigger);
    wall_destroy(take->wall);
    allocations_destroy(take->allocations);
    sampler_destroy(take->sampler);
    engine_destroy(take->engine);
    job_watch_destroy(take->job);
    node_destroy(take->node);
    free(take->kin);
    free(take);
}

static int sample_cpus(struct take *take, struct error *err)
{
    struct profiler_options options = take->options;
    cpu_set_fill(&options.excluded);
    cpu_set_subtract(&options.excluded, &take->node->allowed);
    return sampler_create_for(&options, (struct sampler_scope){.wants_large_rings = true},
                              &take->sampler, err);
}

static int sample_process(struct take *take, struct error *err)
{
    struct profiler_options *options = &take->options;
    struct sampler_scope scope = {true, take->pid, take->order->command != NULL};
    int status = sampler_create_for(options, scope, &take->sampler, err);
    if (!perf_is_denied(status) || options->targets[0].code.exclude_user)
        return status;
    for (size_t i = 0; i < options->target_count; i++)
        options->targets[i].code.exclude_kernel = options->targets[i].code.exclude_hv = true;
    return sampler_create_for(options, scope, &take->sampler, err);
}

static int sampling_start(struct take *take, struct error *err)
{
    if (take->job)
        return sample_cpus(take, err);
    /* CPUs that the config wants left alone are disturbed only while the process runs there. */
    bool has_all_cpus = cpu_set_count(&take->node->allowed) == CPU_LIMIT;
    int status = has_all_cpus ? sample_cpus(take, err) : -EACCES;
    if (status < 0)
        return perf_is_denied(status) ? sample_process(take, err) : status;
    if (!(take->kin = calloc(1, sizeof *take->kin)))
        return error_no_memory(err);
    take->kin->root = take->pid;
    take->kin->awaits_exec = take->order->command != NULL;
    return 0;
}

static void on_process(pid_t pid, void *context)
{
    struct take *take = context;
    if (take->trigger && pid != getpid())
        trigger_add_process(take->trigger, pid);
    if (take->allocations)
        allocations_add_process(take->allocations, pid);
}

static void processes_learn(struct take *take, struct error *limits)
{
    if (take->job) {
        engine_scan(take->engine, sampler_describe(take->sampler).is_partial, limits);
        job_watch_visit_processes(take->job, on_process, take);
        return;
    }
    CLEANUP(family_deinit) struct family family = {0};
    if (!take->order->command)
        family_list(take->pid, &family);
    if (take->kin)
        kin_add(take->kin, &family);
    engine_scan_only(take->engine, family.pids, family.count, limits);
    for (size_t i = 0; i < family.count; i++)
        on_process(family.pids[i], take);
}

static int engine_prepare(struct take *take, struct error *err)
{
    if (!(take->engine = engine_create(take->node->mounts.procfs)))
        return error_no_memory(err);
    struct sampled_event event = {.is_time = perf_code_is_clock(&take->options.targets[0].code)};
    TEXT_COPY(event.name, take->options.event);
    engine_set_event(take->engine, &event);
    engine_keep_unnamed(take->engine);
    engine_widen(take->engine);
    return 0;
}

static void on_wall_sample(const struct record *record, void *context)
{
    struct take *take = context;
    /* The ending may have come within a tick, whose samples stand for the time before it. */
    struct record sample = *record;
    sample.time_ns = MIN(record->time_ns, take->end_ns);
    take->wall_samples++;
    engine_consume(&sample, take->engine);
}

static int wall_start(struct take *take, struct error *err)
{
    struct wall_options wiring = {
        .frequency_hz = take->options.frequency_hz,
        .cpu_samples = take_is_user_mode_only(take) ? WALL_CPU_USER_TIME : WALL_CPU_TIME,
        .deliver = on_wall_sample,
        .catch_up = take_records,
        .context = take,
    };
    return wall_take_start(take->order, wiring, take->pid, take->job, &take->wall, err);
}

int take_find_job(struct take *take, struct error *err)
{
    const char *id = take->order->job;
    return id ? job_watch_create(take->config, take->node, id, &take->job, err) : 0;
}

int take_start(struct take *take, pid_t pid, struct error *err)
{
    const struct order *order = take->order;
    take->pid = pid;
    process_raise_descriptor_limit();
    int status = engine_prepare(take, err);
    /* Before the sampler, which takes all the memory that may still be locked. */
    if (status == 0 && order->function)
        status = trigger_create(order->function, order->entries, &take->trigger, err);
    if (status == 0 && order_is_alloc(order))
        status = allocations_create(take->options.frequency_hz, order->stack_bytes,
                                    &take->allocations, err);
    if (status == 0)
        status = sampling_start(take, err);
    if (status < 0)
        return status;
    struct error limits;
    processes_learn(take, &limits);
    if (limits.message[0] && !take_is_user_mode_only(take))
        log_warning("%s", limits.message);
    if (order->is_wall && (status = wall_start(take, err)) < 0)
        return status;
    take->start_ns = take->checked_ns = take->drained_ns = clock_monotonic_ns();
    if (take->allocations && (status = heap_start(take->allocations, order, err)) < 0)
        return status;
    return take->trigger ? take_follow_trigger(take, true, err) : 0;
}
