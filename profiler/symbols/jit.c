#include "profiler/symbols/jit.h"

#include <stdio.h>

#include "base/map.h"
#include "host/clock.h"
#include "host/thread.h"
#include "profiler/symbols/jit_process.h"

enum {
    MAX_PROCESSES = 384,
    MAX_FUNCTION_BYTES = 768 << 10,
    PAUSE_PER_CPU_TIME = 200, /* so a map gets 0.5% of a core */
};

/* A process may run up this much of a pause: 0.1 s of CPU. At twice that, its map is left alone. */
#define CREDIT_NS (20 * NS_PER_SEC)
#define READING_PATIENCE_NS (300 * NS_PER_MS)

struct entry {
    struct jit_process process;
    int64_t began_ns;
    int64_t used_ns;
    int64_t paid_until_ns;
};

struct jit_names {
    struct readers *readers;
    struct map entries; /* by pid */
    uint64_t dropped;
};

/* It holds the process meanwhile, since it may be left behind on its thread. */
struct visit {
    char path[64];
    struct jit_process process;
    bool may_search;
    int64_t deadline_ns;
    int64_t cpu_ns;
    size_t count;
    struct jit_question questions[];
};

struct jit_names *jit_names_create(struct readers *readers)
{
    struct jit_names *names = malloc(sizeof *names);
    if (names)
        *names = (struct jit_names){readers, MAP_OF(struct entry, MAX_PROCESSES), 0};
    return names;
}

static bool entry_release(UNUSED uint64_t pid, void *entry, UNUSED void *context)
{
    jit_process_drop_functions(&((struct entry *)entry)->process);
    return true;
}

void jit_names_destroy(struct jit_names *names)
{
    if (!names)
        return;
    map_sweep(&names->entries, entry_release, NULL);
    map_deinit(&names->entries);
    free(names);
}

void jit_names_forget(struct jit_names *names, pid_t pid)
{
    struct entry *entry = map_find(&names->entries, (uint64_t)pid);
    if (!entry)
        return;
    jit_process_drop_functions(&entry->process);
    map_remove(&names->entries, (uint64_t)pid);
}

uint64_t jit_names_dropped(const struct jit_names *names)
{
    return names->dropped;
}

struct survey {
    size_t function_bytes;
    pid_t oldest_pid;
    struct entry *oldest;
    struct entry *oldest_with_functions;
};

static bool survey_note(uint64_t pid, void *value, void *context)
{
    struct survey *survey = context;
    struct entry *entry = value;
    survey->function_bytes += entry->process.bytes;
    if (!survey->oldest || entry->used_ns < survey->oldest->used_ns) {
        survey->oldest = entry;
        survey->oldest_pid = (pid_t)pid;
    }
    const struct entry *other = survey->oldest_with_functions;
    if (entry->process.bytes && (!other || entry->used_ns < other->used_ns))
        survey->oldest_with_functions = entry;
    return true;
}

static struct survey survey_of(struct jit_names *names)
{
    struct survey survey = {0};
    map_sweep(&names->entries, survey_note, &survey);
    return survey;
}

static void functions_trim(struct jit_names *names)
{
    for (struct survey survey; (survey = survey_of(names)).function_bytes > MAX_FUNCTION_BYTES;) {
        jit_process_drop_functions(&survey.oldest_with_functions->process);
        names->dropped++;
    }
}

static struct entry *entry_get(struct jit_names *names, const struct jit_point *point)
{
    struct entry *entry = map_find(&names->entries, (uint64_t)point->pid);
    if (entry && entry->began_ns != point->began_ns) {
        jit_names_forget(names, point->pid);
    } else if (!entry && names->entries.count == MAX_PROCESSES) {
        struct survey survey = survey_of(names);
        names->dropped += survey.oldest->process.bytes > 0;
        jit_names_forget(names, survey.oldest_pid);
    }
    entry = map_add(&names->entries, (uint64_t)point->pid);
    if (entry) {
        entry->began_ns = point->began_ns;
        entry->used_ns = clock_monotonic_ns();
    }
    return entry;
}

static int compare_addresses(const void *left, const void *right)
{
    uint64_t left_address = ((const struct jit_question *)left)->point.address;
    uint64_t right_address = ((const struct jit_question *)right)->point.address;
    return (left_address > right_address) - (left_address < right_address);
}

static struct visit *visit_create(const struct jit_point *points, size_t count)
{
    struct visit *visit = calloc(1, sizeof *visit + count * sizeof *visit->questions);
    if (!visit)
        return NULL;
    for (size_t i = 0; i < count; i++)
        visit->questions[i] = (struct jit_question){.point = points[i], .index = i};
    qsort(visit->questions, count, sizeof *visit->questions, compare_addresses);
    visit->count = count;
    return visit;
}

static void visit_destroy(void *work)
{
    struct visit *visit = work;
    jit_process_drop_functions(&visit->process);
    free(visit);
}
DEFINE_CLEANUP(visit_destroy, struct visit *)

static void *visit_run(void *work)
{
    struct visit *visit = work;
    int64_t before_ns = thread_cpu_ns();
    jit_process_read(&visit->process, visit->questions, visit->count, visit->may_search,
                     visit->deadline_ns);
    visit->cpu_ns = thread_cpu_ns() - before_ns;
    return NULL;
}

/* Readers shun the folder of a job that hangs, and each mount namespace has a /tmp of its own. */
static void visit_name_folder(struct visit *visit)
{
    char link[48];
    char namespace[32] = "";
    snprintf(link, sizeof link, "/proc/%d/ns/mnt", visit->questions[0].point.pid);
    bool is_known = readlink(link, namespace, sizeof namespace - 1) > 0;
    snprintf(visit->path, sizeof visit->path, "%s/tmp/perf.map", is_known ? namespace : "");
}

/* Leaves `*held` NULL if the reading hangs. */
static void entry_read(struct entry *entry, struct readers *readers, struct visit **held,
                       int64_t deadline_ns)
{
    struct visit *visit = *held;
    int64_t now_ns = clock_monotonic_ns();
    int64_t debt_ns = MAX(entry->paid_until_ns - now_ns, 0);
    if (debt_ns > 2 * CREDIT_NS)
        return;
    visit_name_folder(visit);
    visit->may_search = debt_ns < CREDIT_NS;
    visit->deadline_ns = MIN(deadline_ns, now_ns + READING_PATIENCE_NS);
    visit->process = entry->process;
    struct reader_job job = {visit->path, visit, visit_run, visit_destroy};
    if (readers_run_job(readers, job, visit->deadline_ns) == -ETIMEDOUT) {
        *held = NULL;
        entry->process = (struct jit_process){0};
        entry->paid_until_ns =
            now_ns + debt_ns + (clock_monotonic_ns() - now_ns) * PAUSE_PER_CPU_TIME;
        return;
    }
    entry->process = visit->process;
    visit->process = (struct jit_process){0};
    entry->paid_until_ns = now_ns + debt_ns + visit->cpu_ns * PAUSE_PER_CPU_TIME;
}

void jit_names_find(struct jit_names *names, const struct jit_point *points, size_t count,
                    int64_t deadline_ns, jit_name_fn *deliver, void *context)
{
    struct entry *entry = count > 0 && points[0].pid > 0 ? entry_get(names, points) : NULL;
    CLEANUP(visit_destroy) struct visit *visit = entry ? visit_create(points, count) : NULL;
    if (!visit)
        return;
    size_t bytes_before = entry->process.bytes;
    /* These answers stand if the file cannot be read. */
    jit_process_recall(&entry->process, visit->questions, count);
    entry_read(entry, names->readers, &visit, deadline_ns);
    for (size_t i = 0; visit && i < count; i++) {
        const char *name = jit_process_answer(&entry->process, &visit->questions[i]);
        if (name)
            deliver(visit->questions[i].index, name, context);
    }
    if (entry->process.bytes > bytes_before)
        functions_trim(names);
}
