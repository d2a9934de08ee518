#include "cli/record/take.h"

#include <inttypes.h>

#include "agent/setup.h"
#include "base/log.h"
#include "base/text.h"
#include "cli/record/heap.h"
#include "cli/record/job_watch.h"
#include "cli/record/kin.h"
#include "cli/record/wall_take.h"
#include "cli/verb.h"
#include "host/clock.h"
#include "profiler/engine.h"
#include "profiler/sampler.h"
#include "profiler/trigger.h"

#define STOP_MARK "/memfd:perfgauge:stop (deleted)"

/* No ring wakes us for a single record, such as the mark above. */
#define TICK_NS (25 * NS_PER_MS)
#define TRIGGER_TICK_NS (5 * NS_PER_MS)
#define NAMING_INTERVAL_NS (100 * NS_PER_MS)
#define CPU_CHECK_INTERVAL_NS (2 * NS_PER_SEC)
#define NAMING_PATIENCE_NS (5 * NS_PER_SEC)

enum {
    DEFAULT_FREQUENCY_HZ = 499 /* a prime, so that it beats against no timer */
};

struct take {
    const struct config *config;
    const struct order *order;
    struct node *node;
    struct profiler_options options;
    pid_t pid;
    struct job_watch *job;
    struct kin *kin; /* NULL for a job, and where the events follow the process themselves */
    struct sampler *sampler;
    struct wall *wall; /* NULL but for --event wall; the sampler's samples go through it */
    struct engine *engine;
    struct allocations *allocations; /* NULL but for --event alloc */
    struct trigger *trigger;
    struct trigger_state triggering;
    bool is_armed_late;
    int64_t start_ns;
    int64_t end_ns;
    int64_t drained_ns;
    int64_t named_ns;
    int64_t checked_ns;
    char ended_by[sizeof((struct recording){0}).ended_by];
    uint64_t samples;
    uint64_t others_samples; /* on whole CPUs, those that were not the subject's */
    uint64_t lost_samples;
    uint64_t wall_samples;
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

static bool is_user_mode_only(const struct take *take)
{
    return take->options.targets[0].code.exclude_kernel;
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

static int trigger_follow(struct take *take, bool is_in_time, struct error *err)
{
    int count = trigger_arm(take->trigger, err);
    if (count < 0)
        trigger_destroy(TAKE(take->trigger));
    take->triggering.is_armed |= count > 0;
    take->is_armed_late |= count > 0 && !is_in_time;
    return MIN(count, 0);
}

static void records_take(int64_t until_ns, void *context);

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
        .cpu_samples = is_user_mode_only(take) ? WALL_CPU_USER_TIME : WALL_CPU_TIME,
        .deliver = on_wall_sample,
        .catch_up = records_take,
        .context = take,
    };
    return wall_take_start(take->order, wiring, take->pid, take->job, &take->wall, err);
}

int take_start(struct take *take, pid_t pid, struct error *err)
{
    const struct order *order = take->order;
    take->pid = pid;
    process_raise_descriptor_limit();
    int status = engine_prepare(take, err);
    if (status == 0 && order->job)
        status = job_watch_create(take->config, take->node, order->job, &take->job, err);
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
    if (limits.message[0] && !is_user_mode_only(take))
        log_warning("%s", limits.message);
    if (order->is_wall && (status = wall_start(take, err)) < 0)
        return status;
    take->start_ns = take->checked_ns = take->drained_ns = clock_monotonic_ns();
    if (take->allocations && (status = heap_start(take->allocations, order, err)) < 0)
        return status;
    return take->trigger ? trigger_follow(take, true, err) : 0;
}

void take_wait(struct take *take, int other_fd)
{
    bool awaits_jvm = take->allocations && allocations_jvm_count(take->allocations) == 0;
    int64_t due_ns = take->drained_ns + (take->trigger || awaits_jvm ? TRIGGER_TICK_NS : TICK_NS);
    int64_t tick_ns = take->wall ? wall_due_ns(take->wall) : INT64_MAX;
    if (take->allocations)
        allocations_wait(take->allocations, other_fd, due_ns);
    else
        sampler_wait(take->sampler, other_fd, MIN(due_ns, tick_ns));
}

void take_end(struct take *take, int64_t end_ns, const char *cause)
{
    if (end_ns >= take->end_ns)
        return;
    take->end_ns = MAX(end_ns, take->start_ns);
    TEXT_COPY(take->ended_by, cause);
}

bool take_has_ended(const struct take *take)
{
    return take->end_ns != INT64_MAX;
}

static bool is_of_subject(const struct take *take, const struct record *record)
{
    if (take->kin)
        return kin_has(take->kin, record->pid);
    uint64_t cgroup_id = record->kind == RECORD_SAMPLE ? record->sample.cgroup_id : 0;
    return !take->job || job_watch_has(take->job, record->pid, cgroup_id, record->time_ns);
}

static bool is_of_a_process(const struct record *record)
{
    return record->kind == RECORD_MAP || record->kind == RECORD_EXEC ||
           record->kind == RECORD_FORK || record->kind == RECORD_EXIT;
}

/* Returns whether the engine needs it. Any process may yet join a job. */
static bool process_record_take(struct take *take, const struct record *record)
{
    if (!is_of_subject(take, record))
        return take->job != NULL;
    if (record->kind == RECORD_MAP && strcmp(record->map.path, STOP_MARK) == 0)
        take_end(take, record->time_ns, "the program's call of perfgauge_stop()");
    if (take->trigger)
        trigger_apply(take->trigger, record);
    if (take->wall)
        wall_take_follow(take->wall, record);
    if (take->allocations)
        allocations_apply(take->allocations, record);
    return true;
}

/* Returns whether it belongs in the recording. */
static bool sample_take(struct take *take, const struct record *record)
{
    if (record->time_ns < take->start_ns)
        return false;
    bool is_ours = is_of_subject(take, record);
    take->samples += is_ours;
    take->others_samples += !is_ours;
    return is_ours;
}

static void on_record(const struct record *record, void *context)
{
    struct take *take = context;
    if (record->time_ns > take->end_ns)
        return;
    if (take->kin)
        kin_apply(take->kin, record);
    if (record->kind == RECORD_SAMPLE) {
        if (!sample_take(take, record))
            return;
    } else if (record->kind == RECORD_GAP || record->kind == RECORD_LOST_SAMPLES) {
        take->lost_samples += record->lost.count;
    } else if (is_of_a_process(record) && !process_record_take(take, record)) {
        return;
    }
    if (take->wall && record->kind == RECORD_SAMPLE)
        wall_take_cpu_sample(take->wall, record);
    else
        engine_consume(record, take->engine);
}

/* The sampler's records and the allocations go to the engine in one order of time. */
static void on_record_after_allocations(const struct record *record, void *context)
{
    struct take *take = context;
    allocations_deliver(take->allocations, record->time_ns, on_record, take);
    on_record(record, take);
}

static void allocations_take(struct take *take)
{
    allocations_collect(take->allocations);
    sampler_drain(take->sampler, take->drained_ns, on_record_after_allocations, take);
    allocations_deliver(take->allocations, take->drained_ns, on_record, take);
    if (!take_has_ended(take))
        heap_follow(take->allocations);
}

static void trigger_check(struct take *take, int64_t now_ns)
{
    take->triggering = trigger_count(take->trigger, MIN(now_ns, take->end_ns));
    if (!take->triggering.fired_ns)
        return;
    char cause[sizeof take->ended_by];
    snprintf(cause, sizeof cause, "entry %" PRIu64 "%s of %s", take->order->entries,
             take->is_armed_late || take->triggering.is_rough ? " or a later one" : "",
             take->order->function);
    take_end(take, take->triggering.fired_ns, cause);
}

static void endings_check(struct take *take, int64_t now_ns)
{
    const struct order *order = take->order;
    if (order->duration_ns && now_ns - take->start_ns >= order->duration_ns)
        take_end(take, take->start_ns + order->duration_ns, "the end of the duration");
    if (order->pid && family_process_has_ended(take->pid))
        take_end(take, clock_monotonic_ns(), "the process's exit");
    if (take->job && job_watch_ended_ns(take->job))
        take_end(take, job_watch_ended_ns(take->job), "the end of the job");
    if (take->trigger)
        trigger_check(take, now_ns);
}

static void upkeep(struct take *take)
{
    /* A change takes records early, which other sources of samples or endings would not expect. */
    if (!take->wall && !take->allocations && !take->trigger &&
        engine_wants_deep_copies(take->engine, take->drained_ns))
        sampler_fit_copies(&take->sampler, true, on_record, take);
    if (take->drained_ns - take->checked_ns >= CPU_CHECK_INTERVAL_NS) {
        sampler_check_cpus(take->sampler);
        take->checked_ns = take->drained_ns;
    }
    if (take->drained_ns - take->named_ns >= NAMING_INTERVAL_NS) {
        engine_catch_up(take->engine, take->drained_ns);
        take->named_ns = take->drained_ns;
        if (take->wall && take->job)
            wall_take_follow_job(take->wall, take->job);
    }
}

static void records_take(int64_t until_ns, void *context)
{
    struct take *take = context;
    take->drained_ns = until_ns;
    if (take->job)
        job_watch_catch_up(take->job);
    /* First, since a sample cannot be taken back from the engine. */
    endings_check(take, take->drained_ns);
    if (take->allocations)
        allocations_take(take);
    else
        sampler_drain(take->sampler, take->drained_ns, on_record, take);
    engine_let_go(take->engine);
}

int take_advance(struct take *take, bool is_held, struct error *err)
{
    records_take(clock_monotonic_ns(), take);
    if (take_has_ended(take))
        return 0;
    int status = take->trigger ? trigger_follow(take, is_held, err) : 0;
    if (take->wall)
        wall_tick(take->wall);
    upkeep(take);
    return status;
}

int take_check_function(struct take *take, struct error *err)
{
    if (!take->trigger || take->triggering.is_armed)
        return 0;
    int status = take->job ? error_set(err, -EAGAIN, "no process of the job has a function \"%s\"",
                                       take->order->function)
                           : trigger_explain_unarmed(take->trigger, take->pid, err);
    if (status != -EAGAIN)
        return status;
    log_warning("%s", err->message);
    log_info("it will be looked for in what is loaded or started later");
    return 0;
}

/* Nobody knows whose a lost sample was, so we take the subject's share of those that arrived. */
static uint64_t lost_estimate(const struct take *take)
{
    if (take->others_samples == 0 || take->lost_samples == 0)
        return take->lost_samples;
    double share = (double)take->samples / (double)(take->samples + take->others_samples);
    return MAX((uint64_t)(share * (double)take->lost_samples), 1);
}

struct take_progress take_progress(const struct take *take)
{
    int64_t length_ns = MIN(take->drained_ns, take->end_ns) - take->start_ns;
    return (struct take_progress){(double)length_ns / NS_PER_SEC,
                                  take->wall ? take->wall_samples : take->samples,
                                  lost_estimate(take),
                                  take->triggering.entries,
                                  take->triggering.is_armed,
                                  take->wall ? wall_count(take->wall) : (struct wall_counts){0}};
}

int take_finish(struct take *take, struct recording *out, struct error *err)
{
    records_take(clock_monotonic_ns(), take);
    if (take->wall)
        wall_settle(take->wall, take->end_ns);
    if (take->allocations && heap_check(take->allocations, take->order, err) < 0)
        return -ENODATA;
    allocations_destroy(TAKE(take->allocations));
    trigger_destroy(TAKE(take->trigger));
    sampler_destroy(TAKE(take->sampler));
    struct engine_window window = {0};
    int64_t deadline_ns = clock_monotonic_ns() + NAMING_PATIENCE_NS;
    if (engine_cut(take->engine, take->end_ns, deadline_ns, &window) < 0)
        return error_no_memory(err);
    TEXT_COPY(out->ended_by, take->ended_by);
    out->start = (int64_t)clock_epoch_of(take->start_ns);
    out->seconds = (double)(take->end_ns - take->start_ns) / NS_PER_SEC;
    out->frequency_hz = take->options.frequency_hz;
    out->period = take->options.period;
    out->lost_samples = lost_estimate(take);
    out->is_user_mode_only = is_user_mode_only(take) && !order_is_alloc(take->order);
    out->profile = window.profile;
    return 0;
}
