#include "profiler/alloc/allocations.h"

#include <signal.h>

#include "host/clock.h"
#include "host/thread.h"
#include "profiler/alloc/probed.h"
#include "profiler/alloc/weighing.h"

/* What a hit costs the JVM, by which the time that we spend on switching is turned into hits. */
#define HIT_NS (30 * NS_PER_US)
/* Two breakpoints on one address fire within this. */
#define ECHO_NS (200 * NS_PER_US)
#define MOST_OBJECT_BYTES (UINT64_C(1) << 35)

enum {
    MAX_THREADS = 1 << 16
};

/* Where a call's first five arguments are among a sample's registers. */
#if defined(__x86_64__)
static const uint8_t arguments[] = {5, 4, 3, 2, 9};
#else
static const uint8_t arguments[] = {0, 1, 2, 3, 4};
#endif

struct hit {
    enum probe_kind kind;
    uint64_t klass;
    uint64_t object;
    uint64_t bytes; /* of the new buffer, or of the object that is outside any */
    uint64_t object_bytes;
    uint64_t java_thread;
    int64_t time_ns;
};

struct allocator {
    pid_t pid;
    bool is_due;
    struct hit previewed;
    struct hit delivered;
    struct weighing weighing;
};

struct allocations {
    struct probes *probes;
    struct probed_jvms jvms;
    struct map threads; /* struct allocator, by tid */
    struct pace pace;
    struct hits hits; /* that are yet to be paid for */
    struct gaps gaps;
    uint64_t seen_bytes; /* of the samples delivered, before and after scaling */
    uint64_t weighed_bytes;
    record_fn *deliver;
    void *context;
};

int allocations_create(uint64_t samples_per_second, uint64_t stack_bytes, struct allocations **out,
                       struct error *err)
{
    if (!RECORD_REGISTERS)
        return error_set(err, -EOPNOTSUPP, "allocations can be sampled on x86-64 and arm64 only");
    struct allocations *allocations = calloc(1, sizeof *allocations);
    if (!allocations)
        return error_no_memory(err);
    allocations->threads = MAP_OF(struct allocator, MAX_THREADS);
    allocations->pace = pace_start(samples_per_second, clock_monotonic_ns());
    int status = probed_jvms_init(&allocations->jvms) < 0
                     ? error_no_memory(err)
                     : probes_create(stack_bytes, &allocations->probes, err);
    if (status < 0)
        allocations_destroy(TAKE(allocations));
    *out = allocations;
    return status;
}

void allocations_destroy(struct allocations *allocations)
{
    if (!allocations)
        return;
    probed_jvms_deinit(&allocations->jvms);
    probes_destroy(allocations->probes);
    map_deinit(&allocations->threads);
    free(allocations);
}

void allocations_add_process(struct allocations *allocations, pid_t pid)
{
    probed_jvms_add(&allocations->jvms, pid);
}

/* Its count began at 0, so even what it allocates before its first sample can be made up for. */
static void thread_begin(struct allocations *allocations, const struct record *fork)
{
    if (!map_find(&allocations->jvms.by_pid, (uint64_t)fork->pid))
        return;
    struct allocator *thread = map_add(&allocations->threads, (uint64_t)fork->tid);
    if (thread && !thread->previewed.time_ns)
        thread->weighing = (struct weighing){.has_count = true, .settled_ns = fork->time_ns};
}

void allocations_apply(struct allocations *allocations, const struct record *record)
{
    if (record->kind == RECORD_FORK)
        thread_begin(allocations, record);
    if (record->kind == RECORD_EXIT)
        map_remove(&allocations->threads, (uint64_t)record->tid);
    probed_jvms_apply(&allocations->jvms, record);
}

int allocations_arm(struct allocations *allocations, struct error *err)
{
    return probed_jvms_arm(&allocations->jvms, allocations->probes, err);
}

size_t allocations_jvm_count(const struct allocations *allocations)
{
    return allocations->jvms.ever_count;
}

double allocations_seen_share(const struct allocations *allocations)
{
    if (allocations->seen_bytes >= allocations->weighed_bytes)
        return 1;
    return (double)allocations->seen_bytes / (double)allocations->weighed_bytes;
}

static void pace_obey(struct allocations *allocations)
{
    int64_t before_ns = thread_cpu_ns();
    probed_jvms_pause(&allocations->jvms, allocations->pace.is_paused);
    allocations->hits.unseen += (uint64_t)((thread_cpu_ns() - before_ns) / HIT_NS);
}

/* Before Linux 5.13 a breakpoint outlives an exec, and may then lie in any code. */
static bool hit_decode(const struct allocations *allocations, const struct record *record,
                       struct hit *out)
{
    const struct probed_jvm *jvm = map_find(&allocations->jvms.by_pid, (uint64_t)record->pid);
    if (record->kind != RECORD_SAMPLE || !record->sample.stacks.registers || !jvm)
        return false;
    const uint64_t *registers = record->sample.stacks.registers;
    bool is_new_tlab = record->sample.address == jvm->breakpoints.addresses[PROBE_NEW_TLAB];
    *out = (struct hit){is_new_tlab ? PROBE_NEW_TLAB : PROBE_OUTSIDE_TLAB,
                        registers[arguments[0]],
                        registers[arguments[1]],
                        registers[arguments[2]],
                        registers[arguments[is_new_tlab ? 3 : 2]],
                        registers[arguments[is_new_tlab ? 4 : 3]],
                        record->time_ns};
    return record->sample.address == jvm->breakpoints.addresses[out->kind] &&
           out->bytes <= MOST_OBJECT_BYTES && out->object_bytes <= out->bytes;
}

/* The bytes that a thread's next hit stands for, before any scaling; 0 if it is to be left out. */
static uint64_t hit_follow(const struct hit *hit, struct hit *last)
{
    /* A thread that began while its JVM was armed can have both inherited and own breakpoints. */
    bool is_echo = hit->object == last->object && llabs(hit->time_ns - last->time_ns) < ECHO_NS;
    /* A thread takes a first buffer without having filled one, and may never fill that. */
    uint64_t bytes = last->time_ns ? hit->bytes : hit->object_bytes;
    *last = *hit;
    return is_echo ? 0 : bytes;
}

static void on_preview(const struct record *record, void *context)
{
    struct allocations *allocations = context;
    struct hit hit;
    if (record->kind == RECORD_GAP) {
        allocations->hits.unseen += record->lost.count;
        gaps_note(&allocations->gaps, (const bool[PROBE_KINDS]){true, true});
    } else if (hit_decode(allocations, record, &hit)) {
        allocations->hits.of_kind[hit.kind]++;
        struct allocator *thread = map_add(&allocations->threads, (uint64_t)record->tid);
        if (!thread)
            return;
        thread->pid = record->pid;
        thread->is_due = true;
        thread->weighing.seen_bytes[hit.kind] += hit_follow(&hit, &thread->previewed);
    }
}

static void hits_pay(struct allocations *allocations)
{
    probes_preview(allocations->probes, on_preview, allocations);
    pace_charge(&allocations->pace, allocations->hits, clock_monotonic_ns());
    allocations->hits = (struct hits){0};
    pace_obey(allocations);
}

/*
 * A pause ends here, and we do nothing else until the next begins. So that one is not late, and all
 * the samples between the two share what was missed.
 */
void allocations_wait(struct allocations *allocations, int other_fd, int64_t deadline_ns)
{
    gaps_note(&allocations->gaps, allocations->pace.is_paused);
    pace_resume(&allocations->pace, clock_monotonic_ns());
    allocations->gaps.stretch = allocations->pace.stretch;
    pace_obey(allocations);
    while (probes_wait(allocations->probes, other_fd, deadline_ns)) {
        hits_pay(allocations);
        if (allocations->pace.is_paused[PROBE_NEW_TLAB])
            break;
    }
}

static bool on_thread(uint64_t tid, void *value, void *context)
{
    struct allocator *thread = value;
    struct allocations *allocations = context;
    if (!thread->is_due)
        return true;
    thread->is_due = false;
    struct hotspot *jvm = probed_jvms_read(&allocations->jvms, thread->pid);
    int64_t count_bytes = jvm ? hotspot_allocated_bytes(jvm, thread->previewed.java_thread) : -1;
    /* The memory of one that has ended may be another's by now. */
    if (tgkill(thread->pid, (pid_t)tid, 0) < 0 && errno == ESRCH)
        count_bytes = -1;
    weighing_settle(&thread->weighing, &allocations->gaps, count_bytes, clock_monotonic_ns());
    return true;
}

void allocations_collect(struct allocations *allocations)
{
    hits_pay(allocations);
    /* Those that came meanwhile belong before the pause, and must not answer for it. */
    probes_preview(allocations->probes, on_preview, allocations);
    hotspots_age(allocations->jvms.hotspots, clock_monotonic_ns());
    map_sweep(&allocations->threads, on_thread, allocations);
}

static void on_sample(const struct record *record, void *context)
{
    struct allocations *allocations = context;
    struct hit hit;
    if (!hit_decode(allocations, record, &hit))
        return;
    struct allocator *thread = map_find(&allocations->threads, (uint64_t)record->tid);
    uint64_t bytes = thread ? hit_follow(&hit, &thread->delivered) : 0;
    if (bytes == 0)
        return;
    struct hotspot *jvm = probed_jvms_read(&allocations->jvms, record->pid);
    const char *name = jvm ? hotspot_class(jvm, hit.klass, hit.time_ns).text : NULL;
    struct record sample = *record;
    sample.sample.topping = (struct frame){name ? name : FRAME_UNKNOWN, BINARY_ALLOCATED};
    sample.sample.weight =
        MAX((uint64_t)((double)bytes * thread->weighing.scale[hit.kind]), hit.object_bytes);
    allocations->seen_bytes += bytes;
    allocations->weighed_bytes += sample.sample.weight;
    allocations->deliver(&sample, allocations->context);
}

void allocations_deliver(struct allocations *allocations, int64_t until_ns, record_fn *deliver,
                         void *context)
{
    allocations->deliver = deliver;
    allocations->context = context;
    probes_drain(allocations->probes, until_ns, on_sample, allocations);
}
