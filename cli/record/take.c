#include "cli/record/take.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/text.h"
#include "cli/record/take_state.h"
#include "host/clock.h"

#define STOP_MARK "/memfd:perfgauge:stop (deleted)"

/* No ring wakes us for a single record, such as the mark above. */
#define TICK_NS (25 * NS_PER_MS)
#define TRIGGER_TICK_NS (5 * NS_PER_MS)
#define NAMING_INTERVAL_NS (100 * NS_PER_MS)
#define CPU_CHECK_INTERVAL_NS (2 * NS_PER_SEC)
#define NAMING_PATIENCE_NS (5 * NS_PER_SEC)

int take_follow_trigger(struct take *take, bool is_in_time, struct error *err)
{
    int count = trigger_arm(take->trigger, err);
    if (count < 0)
        trigger_destroy(TAKE(take->trigger));
    take->triggering.is_armed |= count > 0;
    take->is_armed_late |= count > 0 && !is_in_time;
    return MIN(count, 0);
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
        sampler_fit_copies(&take->sampler, true, UINT64_MAX, on_record, take);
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

void take_records(int64_t until_ns, void *context)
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
    take_records(clock_monotonic_ns(), take);
    if (take_has_ended(take))
        return 0;
    int status = take->trigger ? take_follow_trigger(take, is_held, err) : 0;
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
    take_records(clock_monotonic_ns(), take);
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
    out->is_user_mode_only = take_is_user_mode_only(take) && !order_is_alloc(take->order);
    out->profile = window.profile;
    return 0;
}
