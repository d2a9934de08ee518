#include "profiler/engine.h"

#include <unistd.h>

#include "host/clock.h"
#include "profiler/state.h"

enum {
    UNTIDY_PLACES = 3000,
    /* Past this, places that wait for a file cost more memory than reading it costs time. */
    CROWDED_PLACES = 2000,
};

#define HOLD_BACK_NS (250 * NS_PER_MS)
/* Asking whose samples are wakes the agent, which remembers their owners for over twice as long. */
#define COUNT_INTERVAL_NS (5 * NS_PER_SEC)

struct engine *engine_create(const char *procfs)
{
    CLEANUP(engine_destroy) struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;
    engine->own_pids[0] = getpid();
    engine->own_pids[1] = getppid();
    binaries_init(&engine->binaries);
    places_init(&engine->batch.places, &engine->binaries);
    engine->batch.stacks = MAP_OF(int, BATCH_KNOWN_STACKS);
    engine->jit_pids = MAP_OF(bool, PLACES_MAX);
    bool is_whole = (engine->processes = processes_create(&engine->binaries)) &&
                    (engine->kernel = kernel_names_create(procfs)) &&
                    (engine->unwinder = unwinder_create(&engine->readers)) &&
                    (engine->jit = jit_names_create(&engine->readers)) &&
                    (engine->batch.profile = profile_create());
    return is_whole ? TAKE(engine) : NULL;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    unwinder_destroy(engine->unwinder);
    jvms_deinit(&engine->jvms);
    jit_names_destroy(engine->jit);
    map_deinit(&engine->jit_pids);
    map_deinit(&engine->batch.stacks);
    readers_deinit(&engine->readers);
    places_deinit(&engine->batch.places);
    processes_destroy(engine->processes);
    binaries_deinit(&engine->binaries);
    kernel_names_destroy(engine->kernel);
    profile_destroy(engine->batch.profile);
    free(engine);
}

/* Names what waits before the record can change what its addresses mean. */
static void follow(struct engine *engine, const struct record *record)
{
    enum record_kind kind = record->kind;
    bool is_new_or_over = kind == RECORD_EXEC || kind == RECORD_FORK || kind == RECORD_EXIT;
    if (kind == RECORD_GAP || kind == RECORD_KERNEL_SYMBOL)
        round_name_kernel(engine);
    if (kind == RECORD_GAP)
        round_end_jit(engine, 0, false);
    else if (is_new_or_over && record->pid > 0 && record->pid == record->tid)
        round_end_jit(engine, record->pid, kind == RECORD_EXIT);
    processes_apply(engine->processes, record);
    jvms_apply(&engine->jvms, record);
    kernel_names_apply(engine->kernel, record);
}

void engine_scan(struct engine *engine, bool is_partial, struct error *limits)
{
    engine->is_partial = is_partial;
    follow(engine, &(struct record){.kind = RECORD_GAP});
    size_t denied = processes_scan(engine->processes, is_partial);
    engine->start_ns = clock_monotonic_ns();
    *limits = (struct error){0};
    kernel_names_check(engine->kernel, limits);
    struct error processes;
    if (processes_explain_denied(denied, &processes) < 0)
        error_format(limits, 0, "%s%s%s", processes.message, limits->message[0] ? ". Also, " : "",
                     limits->message);
}

void engine_scan_only(struct engine *engine, const pid_t *pids, size_t count, struct error *limits)
{
    for (size_t i = 0; i < count; i++)
        processes_learn(engine->processes, pids[i]);
    engine->start_ns = clock_monotonic_ns();
    *limits = (struct error){0};
    kernel_names_check(engine->kernel, limits);
}

void engine_set_event(struct engine *engine, const struct sampled_event *event)
{
    profile_set_event(engine->batch.profile, event);
}

void engine_keep_unnamed(struct engine *engine)
{
    engine->keeps_unnamed = true;
}

void engine_widen(struct engine *engine)
{
    profile_widen(engine->batch.profile);
}

void engine_shun(struct engine *engine, pid_t pid)
{
    jvms_shun(&engine->jvms, pid);
}

bool engine_wants_deep_copies(const struct engine *engine, int64_t now_ns)
{
    return jvms_want_deep_copies(&engine->jvms, now_ns);
}

uint64_t engine_fit_copies(struct engine *engine, int64_t now_ns)
{
    return copies_fit(&engine->copies, now_ns);
}

void engine_set_asker(struct engine *engine, engine_ask_fn *ask, void *context)
{
    engine->batch.ask = ask;
    engine->batch.ask_context = context;
}

void engine_attribute(struct engine *engine)
{
    batch_attribute(&engine->batch, INT64_MAX, INT64_MAX);
}

void engine_let_go(struct engine *engine)
{
    unwinder_let_go(engine->unwinder);
    jvms_let_go(&engine->jvms);
    engine->walk_deadline_ns = 0;
}

int64_t engine_patience_ns(const struct engine *engine, int64_t now_ns)
{
    return jvms_patience_ns(&engine->jvms, now_ns);
}

/* Samples after `until_ns` stay. */
static void settle(struct engine *engine, int64_t until_ns, enum haste haste, int64_t deadline_ns)
{
    engine_let_go(engine);
    round_run(engine, haste, deadline_ns);
    batch_count(&engine->batch, until_ns);
    engine->counted_ns = MIN(until_ns, clock_monotonic_ns());
}

/* Places that are dropped have to be named again, which many CPUs would soon ask for. */
static bool keeps_places(const struct batch *batch)
{
    return profile_total(batch->profile).samples >= BATCH_CROWD_SAMPLES &&
           batch->places.count <= PLACES_MAX / 4 * 3;
}

static void make_room(struct engine *engine)
{
    int64_t until_ns = clock_monotonic_ns() - HOLD_BACK_NS;
    batch_attribute(&engine->batch, INT64_MAX, until_ns);
    int64_t deadline_ns = clock_monotonic_ns() + BATCH_PATIENCE_NS;
    settle(engine, until_ns, HASTE_NONE, deadline_ns);
    if (keeps_places(&engine->batch) && !batch_has_many_samples(&engine->batch))
        return;
    batch_tidy(&engine->batch);
    if (!batch_is_half_full(&engine->batch))
        return;
    settle(engine, INT64_MAX, HASTE_FINAL, deadline_ns);
    batch_tidy(&engine->batch);
}

static void consume_sample(struct engine *engine, const struct record *record)
{
    bool is_idle = record->pid == 0 && record->sample.mode == SAMPLE_KERNEL;
    if (is_idle || record->time_ns < engine->start_ns)
        return;
    if (!batch_has_room(&engine->batch))
        make_room(engine);
    intake_sample(engine, record);
}

void engine_consume(const struct record *record, void *context)
{
    struct engine *engine = context;
    if (record->kind == RECORD_GAP || record->kind == RECORD_LOST_SAMPLES)
        engine->lost_samples += record->lost.count;
    if (record->kind == RECORD_SAMPLE)
        consume_sample(engine, record);
    else
        follow(engine, record);
}

/* A new process may be moved more than once, and the agent knows only of its last move. */
static bool can_put_off_counting(const struct engine *engine, int64_t until_ns)
{
    return until_ns - engine->counted_ns < COUNT_INTERVAL_NS &&
           engine->newest_began_ns < engine->counted_ns - COUNT_INTERVAL_NS &&
           engine->batch.places.count <= UNTIDY_PLACES;
}

void engine_catch_up(struct engine *engine, int64_t stream_ns)
{
    processes_refresh(engine->processes, stream_ns);
    int64_t until_ns = stream_ns - HOLD_BACK_NS;
    if (can_put_off_counting(engine, until_ns)) {
        engine_let_go(engine);
        round_run(engine, HASTE_NONE, clock_monotonic_ns() + BATCH_PATIENCE_NS);
        return;
    }
    batch_attribute(&engine->batch, until_ns, until_ns);
    int64_t deadline_ns = clock_monotonic_ns() + BATCH_PATIENCE_NS;
    settle(engine, until_ns, HASTE_NONE, deadline_ns);
    if (engine->batch.places.count <= UNTIDY_PLACES || keeps_places(&engine->batch))
        return;
    batch_tidy(&engine->batch);
    if (engine->batch.places.count > CROWDED_PLACES)
        settle(engine, until_ns, HASTE_CROWDED, deadline_ns);
}

int engine_peek(struct engine *engine, int64_t end_ns, struct engine_window *out)
{
    processes_refresh(engine->processes, end_ns);
    int64_t final_ns = end_ns - HOLD_BACK_NS;
    batch_attribute(&engine->batch, end_ns, final_ns);
    /* With the usual patience, since a reading that is cut short would cost the window names. */
    settle(engine, final_ns, HASTE_PEEK, clock_monotonic_ns() + BATCH_PATIENCE_NS);
    CLEANUP(profile_destroy) struct profile *copy = profile_create();
    if (!copy || profile_merge(copy, engine->batch.profile, NULL, NULL) < 0)
        return -ENOMEM;
    batch_copy(&engine->batch, end_ns, copy);
    *out = (struct engine_window){.profile = TAKE(copy), .lost_samples = engine->lost_samples};
    return 0;
}

static uint64_t take_dropped(struct engine *engine)
{
    uint64_t ever = jit_names_dropped(engine->jit) + unwinder_count(engine->unwinder).dropped +
                    jvms_dropped(&engine->jvms);
    uint64_t dropped = engine->binaries.dropped + processes_take_dropped(engine->processes) +
                       kernel_names_take_dropped(engine->kernel) + ever - engine->dropped_before;
    engine->binaries.dropped = 0;
    engine->dropped_before = ever;
    return dropped;
}

int engine_cut(struct engine *engine, int64_t end_ns, int64_t deadline_ns,
               struct engine_window *out)
{
    struct profile *next = profile_create_like(engine->batch.profile);
    if (!next)
        return -ENOMEM;
    processes_refresh(engine->processes, end_ns);
    batch_attribute(&engine->batch, end_ns, end_ns);
    settle(engine, end_ns, HASTE_FINAL, deadline_ns);
    struct profile *profile = batch_swap_profile(&engine->batch, next);
    *out = (struct engine_window){profile, engine->lost_samples,
                                  take_dropped(engine) + profile_overflow(profile).samples +
                                      profile_dropped_builds(profile)};
    engine->lost_samples = 0;
    return 0;
}

struct engine_sizes engine_measure(struct engine *engine)
{
    return (struct engine_sizes){processes_count(engine->processes), engine->binaries.count,
                                 engine->binaries.symbol_bytes,
                                 readers_count_hung(&engine->readers)};
}
