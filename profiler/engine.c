#include "profiler/engine.h"

#include "host/clock.h"
#include "profiler/naming.h"
#include "profiler/processes.h"
#include "profiler/symbols/kernel.h"

enum {
    MAX_WAITING = OWNERS_MAX_ORIGINS,
    /* A large file is read out of turn only for this share of a window's samples. */
    WORTH_READING_PCT = 2,
};

#define HOLD_BACK_NS (250 * NS_PER_MS)
#define BATCH_PATIENCE_NS (300 * NS_PER_MS)

/* It has a location, or else it was named on arrival and has a stack. */
struct waiting_sample {
    struct location location;
    int stack;
    uint64_t doubted_address; /* 0 unless the location has yet to be checked against /proc */
    struct origin origin;
    uint64_t weight;
    uint64_t run;
    bool is_run_settled;
};

/* What becomes of samples that need a file which was read only lately. */
enum haste {
    HASTE_NONE,  /* they wait */
    HASTE_PEEK,  /* the file is read if that is cheap; those still without a name wait */
    HASTE_FINAL, /* the file is read if it is worth it, and none waits */
};

/* One pass over the waiting samples. */
struct round {
    int64_t until_ns; /* later samples stay */
    int64_t deadline_ns;
    enum haste haste;
};

struct engine {
    struct binaries binaries;
    struct processes *processes;
    struct kernel_names *kernel;
    struct readers readers;
    struct profile *profile;
    bool is_partial;
    bool keeps_unnamed;
    int64_t start_ns;
    uint64_t lost_samples;
    engine_ask_fn *ask;
    void *ask_context;
    size_t waiting_count;
    struct waiting_sample waiting[MAX_WAITING];
    const struct location *locations[MAX_WAITING];
    struct origin origins[MAX_WAITING];
    uint64_t runs[MAX_WAITING];
};

struct engine *engine_create(void)
{
    CLEANUP(engine_destroy) struct engine *engine = calloc(1, sizeof *engine);
    if (!engine)
        return NULL;
    binaries_init(&engine->binaries);
    engine->processes = processes_create(&engine->binaries);
    engine->kernel = kernel_names_create("/proc");
    engine->profile = profile_create();
    return engine->processes && engine->kernel && engine->profile ? TAKE(engine) : NULL;
}

void engine_destroy(struct engine *engine)
{
    if (!engine)
        return;
    readers_deinit(&engine->readers);
    processes_destroy(engine->processes);
    binaries_deinit(&engine->binaries);
    kernel_names_destroy(engine->kernel);
    profile_destroy(engine->profile);
    free(engine);
}

void engine_scan(struct engine *engine, bool is_partial, struct error *limits)
{
    engine->is_partial = is_partial;
    kernel_names_apply(engine->kernel, &(struct record){.kind = RECORD_GAP});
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
    profile_set_event(engine->profile, event);
}

void engine_keep_unnamed(struct engine *engine)
{
    engine->keeps_unnamed = true;
}

void engine_set_asker(struct engine *engine, engine_ask_fn *ask, void *context)
{
    engine->ask = ask;
    engine->ask_context = context;
}

static bool needs_run(const struct waiting_sample *sample, int64_t until_ns)
{
    return !sample->is_run_settled && sample->origin.time_ns <= until_ns;
}

/* The agent may not know a process yet that has just begun, so after `final_ns` no is not final. */
static void attribute(struct engine *engine, int64_t until_ns, int64_t final_ns)
{
    size_t count = 0;
    for (size_t i = 0; engine->ask && i < engine->waiting_count; i++)
        if (needs_run(&engine->waiting[i], until_ns))
            engine->origins[count++] = engine->waiting[i].origin;
    if (count == 0)
        return;
    engine->ask(engine->origins, count, engine->runs, engine->ask_context);
    const uint64_t *run = engine->runs;
    for (size_t i = 0; i < engine->waiting_count; i++) {
        struct waiting_sample *sample = &engine->waiting[i];
        if (!needs_run(sample, until_ns))
            continue;
        sample->run = *run++;
        sample->is_run_settled =
            sample->run != RUN_UNATTRIBUTED || sample->origin.time_ns <= final_ns;
    }
}

void engine_attribute(struct engine *engine)
{
    attribute(engine, INT64_MAX, INT64_MAX);
}

static int compare_waiting(const void *left_sample, const void *right_sample)
{
    const struct location *left = &((const struct waiting_sample *)left_sample)->location;
    const struct location *right = &((const struct waiting_sample *)right_sample)->location;
    if (left->binary != right->binary)
        return (uintptr_t)left->binary < (uintptr_t)right->binary ? -1 : 1;
    return (left->offset > right->offset) - (left->offset < right->offset);
}

static bool is_worth_reading(const struct engine *engine, const struct binary *binary,
                             size_t unknown_count)
{
    uint64_t total = profile_total(engine->profile).samples + engine->waiting_count;
    return binary->file_symbol_count < LARGE_FILE_SYMBOLS ||
           unknown_count * 100 >= total * WORTH_READING_PCT;
}

/* Learns what one binary's samples need. False if that is put off, and those without names wait. */
static bool learn_group(struct engine *engine, const struct waiting_sample *samples, size_t count,
                        const struct round *round)
{
    size_t unknown_count = 0;
    for (size_t i = 0; i < count; i++) {
        engine->locations[i] = &samples[i].location;
        unknown_count += !location_is_known(&samples[i].location);
    }
    if (unknown_count == 0)
        return true;
    const struct binary *binary = samples[0].location.binary;
    int64_t now_ns = clock_monotonic_ns();
    bool is_due = !naming_should_wait(binary, now_ns);
    if (is_due || (round->haste == HASTE_PEEK && naming_is_cheap(binary, now_ns)) ||
        (round->haste == HASTE_FINAL && is_worth_reading(engine, binary, unknown_count)))
        naming_learn(&engine->readers, engine->locations, count, round->deadline_ns);
    return is_due || round->haste == HASTE_FINAL;
}

static void sample_add(const struct waiting_sample *sample, int stack, struct profile *profile)
{
    profile_add_portion(profile, (struct portion){sample->run, stack, {1, sample->weight}});
}

static void count_sample(struct engine *engine, const struct waiting_sample *sample)
{
    int stack = sample->stack;
    if (sample->location.binary)
        stack =
            profile_stack(engine->profile, PROFILE_NO_CALLER, location_frame(&sample->location));
    sample_add(sample, stack, engine->profile);
    binaries_release(&engine->binaries, sample->location.binary);
}

/* Moves the samples that stay down to `kept`, and returns where those then end. */
static size_t settle_group(struct engine *engine, const struct waiting_sample *samples,
                           size_t count, const struct round *round, size_t kept)
{
    struct binary *binary = binary_retain(samples[0].location.binary);
    bool is_learnt = !binary || learn_group(engine, samples, count, round);
    for (size_t i = 0; i < count; i++) {
        const struct waiting_sample *sample = &samples[i];
        if (sample->origin.time_ns > round->until_ns ||
            (!is_learnt && !location_is_known(&sample->location)))
            engine->waiting[kept++] = *sample;
        else
            count_sample(engine, sample);
    }
    if (binary)
        binaries_account(&engine->binaries, binary);
    binaries_release(&engine->binaries, binary);
    return kept;
}

static bool is_still_mapped(struct engine *engine, const struct waiting_sample *sample)
{
    const struct location *location = &sample->location;
    const struct mapping *mapping =
        processes_find_seen(engine->processes, location->witness.pid, location->witness.tid,
                            sample->doubted_address, sample->origin.time_ns);
    return mapping && mapping->binary == location->binary &&
           mapping_offset_of(mapping, sample->doubted_address) == location->offset;
}

static void resolve_doubt(struct engine *engine, struct waiting_sample *sample, int64_t deadline_ns)
{
    if (clock_monotonic_ns() < deadline_ns && is_still_mapped(engine, sample)) {
        /* It may have been mapped again since the record, from an inode with new contents. */
        sample->location.mapped_ns = sample->origin.time_ns;
    } else {
        binaries_release(&engine->binaries, TAKE(sample->location.binary));
        sample->stack = profile_stack(engine->profile, PROFILE_NO_CALLER,
                                      (struct frame){FRAME_UNKNOWN, BINARY_UNKNOWN});
    }
    sample->doubted_address = 0;
}

static void settle(struct engine *engine, struct round round)
{
    struct waiting_sample *waiting = engine->waiting;
    for (size_t i = 0; i < engine->waiting_count; i++)
        if (waiting[i].doubted_address)
            resolve_doubt(engine, &waiting[i], round.deadline_ns);
    qsort(waiting, engine->waiting_count, sizeof *waiting, compare_waiting);
    size_t kept = 0;
    for (size_t first = 0, next = 0; first < engine->waiting_count; first = next) {
        while (next < engine->waiting_count &&
               waiting[next].location.binary == waiting[first].location.binary)
            next++;
        kept = settle_group(engine, waiting + first, next - first, &round, kept);
    }
    engine->waiting_count = kept;
}

static void make_room(struct engine *engine)
{
    int64_t until_ns = clock_monotonic_ns() - HOLD_BACK_NS;
    attribute(engine, INT64_MAX, until_ns);
    int64_t deadline_ns = clock_monotonic_ns() + BATCH_PATIENCE_NS;
    settle(engine, (struct round){until_ns, deadline_ns, HASTE_NONE});
    if (engine->waiting_count > MAX_WAITING / 2)
        settle(engine, (struct round){INT64_MAX, deadline_ns, HASTE_FINAL});
}

static struct location locate(struct engine *engine, const struct record *record)
{
    const struct mapping *mapping =
        record->sample.mode == SAMPLE_USER ? processes_find(engine->processes, record) : NULL;
    if (!mapping)
        return (struct location){0};
    return (struct location){binary_retain(mapping->binary),
                             mapping_offset_of(mapping, record->sample.address),
                             mapping->mapped_ns,
                             {record->pid, record->tid, mapping->start, mapping->end}};
}

static struct frame frame_without_file(struct engine *engine, const struct record *record)
{
    if (record->sample.mode == SAMPLE_KERNEL)
        return kernel_names_find(engine->kernel, record->sample.address, record->time_ns);
    return (struct frame){FRAME_UNKNOWN,
                          record->sample.mode == SAMPLE_GUEST ? BINARY_GUEST : BINARY_UNKNOWN};
}

static void consume_sample(struct engine *engine, const struct record *record)
{
    bool is_idle = record->pid == 0 && record->sample.mode == SAMPLE_KERNEL;
    if (is_idle || record->time_ns < engine->start_ns)
        return;
    if (engine->waiting_count == MAX_WAITING)
        make_room(engine);
    struct waiting_sample sample = {
        locate(engine, record), .origin = {record->time_ns, record->sample.cgroup_id, record->pid},
        .weight = record->sample.weight, .run = RUN_UNATTRIBUTED};
    if (!sample.location.binary)
        sample.stack =
            profile_stack(engine->profile, PROFILE_NO_CALLER, frame_without_file(engine, record));
    else if (engine->is_partial)
        sample.doubted_address = record->sample.address;
    engine->waiting[engine->waiting_count++] = sample;
}

void engine_consume(const struct record *record, void *context)
{
    struct engine *engine = context;
    if (record->kind == RECORD_SAMPLE) {
        consume_sample(engine, record);
        return;
    }
    if (record->kind == RECORD_GAP || record->kind == RECORD_LOST_SAMPLES)
        engine->lost_samples += record->lost.count;
    processes_apply(engine->processes, record);
    kernel_names_apply(engine->kernel, record);
}

void engine_catch_up(struct engine *engine, int64_t stream_ns)
{
    processes_refresh(engine->processes, stream_ns);
    int64_t until_ns = stream_ns - HOLD_BACK_NS;
    attribute(engine, until_ns, until_ns);
    settle(engine, (struct round){until_ns, clock_monotonic_ns() + BATCH_PATIENCE_NS, HASTE_NONE});
}

int engine_peek(struct engine *engine, int64_t end_ns, struct engine_window *out)
{
    processes_refresh(engine->processes, end_ns);
    int64_t final_ns = end_ns - HOLD_BACK_NS;
    attribute(engine, end_ns, final_ns);
    /* With the usual patience, since a reading that is cut short would cost the window names. */
    settle(engine, (struct round){final_ns, clock_monotonic_ns() + BATCH_PATIENCE_NS, HASTE_PEEK});
    CLEANUP(profile_destroy) struct profile *copy = profile_create();
    if (!copy || profile_merge(copy, engine->profile, NULL, NULL) < 0)
        return -ENOMEM;
    for (size_t i = 0; i < engine->waiting_count; i++) {
        const struct waiting_sample *sample = &engine->waiting[i];
        if (sample->origin.time_ns > end_ns)
            continue;
        struct frame frame = sample->location.binary
                                 ? location_frame(&sample->location)
                                 : profile_stack_frame(engine->profile, sample->stack);
        sample_add(sample, profile_stack(copy, PROFILE_NO_CALLER, frame), copy);
    }
    *out = (struct engine_window){.profile = TAKE(copy), .lost_samples = engine->lost_samples};
    return 0;
}

static void carry_over(struct engine *engine, struct profile *next)
{
    for (size_t i = 0; i < engine->waiting_count; i++) {
        struct waiting_sample *sample = &engine->waiting[i];
        if (!sample->location.binary)
            sample->stack = profile_stack(next, PROFILE_NO_CALLER,
                                          profile_stack_frame(engine->profile, sample->stack));
    }
}

int engine_cut(struct engine *engine, int64_t end_ns, int64_t deadline_ns,
               struct engine_window *out)
{
    struct profile *next = profile_create();
    if (!next)
        return -ENOMEM;
    processes_refresh(engine->processes, end_ns);
    attribute(engine, end_ns, end_ns);
    settle(engine, (struct round){end_ns, deadline_ns, HASTE_FINAL});
    carry_over(engine, next);
    profile_set_event(next, profile_event(engine->profile));
    *out = (struct engine_window){
        engine->profile, engine->lost_samples,
        engine->binaries.dropped + processes_take_dropped(engine->processes) +
            kernel_names_take_dropped(engine->kernel) + profile_overflow(engine->profile).samples};
    engine->profile = next;
    engine->lost_samples = engine->binaries.dropped = 0;
    return 0;
}

struct engine_sizes engine_measure(const struct engine *engine)
{
    return (struct engine_sizes){processes_count(engine->processes), engine->binaries.count,
                                 engine->binaries.symbol_bytes, engine->readers.stuck_count};
}
