/* The JVM's own counters, which tell when what was read of it may no longer hold. */
#include "base/macros.h"
#include "host/clock.h"
#include "profiler/jvm/inside.h"

enum {
    MOST_COUNTERS = 2048,
    MOST_COUNTER_SEARCHES = 8,
};

/* Wrappers of native methods and redefined classes move no counter. */
#define CODE_TRUST_NS (2 * NS_PER_SEC)
#define METHOD_TRUST_NS (10 * NS_PER_SEC)
/* To free code that has run takes two sweeps, each with a handshake with every thread. */
#define SWEEPER_TRUST_NS NS_PER_MS

/* Collector 0 is the young generation's, which frees no code. */
static const char *const counter_names[WATCHES] = {
    [WATCH_COMPILES] = "sun.ci.totalCompiles",
    [WATCH_UNLOADS] = "java.cls.unloadedClasses",
    [WATCH_LOADS] = "java.cls.loadedClasses",
    [WATCH_FULL_COLLECTIONS] = "sun.gc.collector.1.invocations",
    [WATCH_CONCURRENT_COLLECTIONS] = "sun.gc.collector.2.invocations",
};

static bool has_sweeper(const struct hotspot *jvm)
{
    return vm_has(&jvm->layout, VM_NMETHOD_SWEEP_MARK);
}

static void counters_find(struct hotspot *jvm)
{
    struct peek *peek = &jvm->all->peek;
    uint64_t counters = jvm_field(jvm, 0, VM_COUNTERS);
    uint64_t count = counters ? jvm_field(jvm, counters, VM_COUNTERS_COUNT) : 0;
    uint64_t entry = count ? counters + jvm_field(jvm, counters, VM_COUNTERS_FIRST) : 0;
    size_t wanted = has_sweeper(jvm) ? WATCH_FULL_COLLECTIONS : WATCHES;
    for (uint64_t i = 0; i < MIN(count, MOST_COUNTERS); i++) {
        char name[32];
        peek_text(peek, entry + jvm_field(jvm, entry, VM_COUNTER_NAME), name, sizeof name);
        for (size_t kind = 0; kind < wanted; kind++)
            if (strcmp(name, counter_names[kind]) == 0)
                jvm->watches[kind].address = entry + jvm_field(jvm, entry, VM_COUNTER_VALUE);
        entry += jvm_field(jvm, entry, VM_COUNTER_BYTES);
    }
}

/* For -XX:-UsePerfData. What is on a stack can be freed only by a collection that starts later. */
static void collections_watch(struct hotspot *jvm)
{
    uint64_t heap = jvm_field(jvm, 0, VM_JAVA_HEAP);
    if (!heap || !vm_has(&jvm->layout, VM_COLLECTIONS))
        return;
    uint64_t address = heap + jvm->layout.values[VM_COLLECTIONS];
    jvm->watches[WATCH_UNLOADS].address = address;
    if (has_sweeper(jvm))
        return;
    jvm->watches[WATCH_COMPILES].address = address;
    jvm->watches[WATCH_FULL_COLLECTIONS].address = address;
}

static void watches_find(struct hotspot *jvm)
{
    bool has_all = jvm->watches[WATCH_COMPILES].address && jvm->watches[WATCH_UNLOADS].address;
    if (has_all || jvm->counter_searches == MOST_COUNTER_SEARCHES)
        return;
    jvm->counter_searches++;
    peek_begin(&jvm->all->peek, jvm->pid);
    counters_find(jvm);
    if (!jvm_field(jvm, 0, VM_COUNTERS))
        collections_watch(jvm);
}

struct look {
    bool is_read;
    uint32_t counts[WATCHES];
};

static struct look look_take(const struct hotspot *jvm)
{
    struct look look = {0};
    struct memory_piece pieces[WATCHES];
    size_t count = 0;
    for (size_t kind = 0; kind < WATCHES; kind++)
        if (jvm->watches[kind].address)
            pieces[count++] = (struct memory_piece){jvm->watches[kind].address, &look.counts[kind],
                                                    sizeof *look.counts};
    look.is_read = count > 0 && jvm_read(jvm, pieces, count) == 0;
    return look;
}

static void unloads_note(struct hotspot *jvm, const struct look *look)
{
    struct watch *unloads = &jvm->watches[WATCH_UNLOADS];
    if (!look->is_read || look->counts[WATCH_UNLOADS] == unloads->count)
        return;
    unloads->epoch++;
    jvm->unloaded_ns = clock_monotonic_ns();
}

static void frees_note(struct hotspot *jvm, const struct look *look)
{
    bool may_have_freed = false;
    for (size_t kind = WATCH_FULL_COLLECTIONS; look->is_read && kind < WATCHES; kind++) {
        may_have_freed |= look->counts[kind] != jvm->watches[kind].count;
        jvm->watches[kind].count = look->counts[kind];
    }
    if (may_have_freed)
        jvm->freed_ns = clock_monotonic_ns();
}

static void sweeper_note(struct hotspot *jvm)
{
    if (!has_sweeper(jvm) || clock_monotonic_ns() - jvm->sweeper_seen_ns < SWEEPER_TRUST_NS)
        return;
    bool has_run = sweeper_has_run(&jvm->sweeper, jvm->pid);
    jvm->sweeper_seen_ns = clock_monotonic_ns();
    if (has_run)
        jvm->freed_ns = jvm->sweeper_seen_ns;
}

void hotspot_check_unloads(struct hotspot *jvm)
{
    struct look look = look_take(jvm);
    unloads_note(jvm, &look);
    frees_note(jvm, &look);
}

void hotspot_check_frees(struct hotspot *jvm)
{
    hotspot_check_unloads(jvm);
    sweeper_note(jvm);
}

/* Returns whether it has moved. */
static bool watch_check(struct hotspot *jvm, const struct look *look, enum watch_kind kind,
                        int64_t trust_ns)
{
    struct watch *watch = &jvm->watches[kind];
    uint32_t count = look->counts[kind];
    bool has_moved = !look->is_read || !watch->address || count != watch->count;
    /* What set it off may have been under way during the last batch, so it counts twice. */
    if (has_moved || watch->has_moved || jvm->all->now_ns - watch->since_ns >= trust_ns)
        *watch =
            (struct watch){watch->address, count, watch->epoch + 1, has_moved, jvm->all->now_ns};
    return has_moved;
}

void hotspot_refresh(struct hotspot *jvm)
{
    if (jvm->batch == jvm->all->batch)
        return;
    jvm->batch = jvm->all->batch;
    watches_find(jvm);
    struct look look = look_take(jvm);
    frees_note(jvm, &look);
    /* So that a sweep long ago is not first noticed along with new code. */
    if (watch_check(jvm, &look, WATCH_COMPILES, CODE_TRUST_NS))
        sweeper_note(jvm);
    if (watch_check(jvm, &look, WATCH_UNLOADS, METHOD_TRUST_NS))
        jvm->unloaded_ns = clock_monotonic_ns();
    /* An unloaded method can still be read, and so be cached, until a new class takes its place. */
    if (jvm->watches[WATCH_UNLOADS].count > 0 && jvm->watches[WATCH_LOADS].address)
        jvm->watches[WATCH_UNLOADS].epoch += watch_check(jvm, &look, WATCH_LOADS, INT64_MAX);
}
