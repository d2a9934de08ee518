#include "profiler/processes.h"

#include <linux/capability.h>

#include "host/clock.h"
#include "host/file.h"
#include "host/maps.h"
#include "host/privileges.h"

enum {
    BUCKETS = 4096,
};

#define REREAD_PAUSE_NS (10 * NS_PER_SEC)

struct process {
    pid_t pid;
    pid_t reread_tid;      /* 0, or a thread to read its mappings through; the leader may be gone */
    bool may_have_threads; /* so that the leader's exit need not be its end */
    bool may_end_unseen;
    bool is_listed; /* among those that the next refresh looks at */
    int64_t read_ns;
    int64_t gone_ns;
    struct mapping *mappings; /* in address order, and disjoint */
    size_t mapping_count;
    LIST_ENTRY(process) in_bucket;
    LIST_ENTRY(process) in_listed;
    TAILQ_ENTRY(process) in_order;
};

struct processes {
    struct binaries *binaries;
    LIST_HEAD(, process) buckets[BUCKETS];
    LIST_HEAD(, process) listed;
    TAILQ_HEAD(, process) order; /* least recently used first */
    size_t count;
    size_t mapping_count;
    int64_t blind_until_ns;
    uint64_t dropped;
};

struct processes *processes_create(struct binaries *binaries)
{
    struct processes *processes = calloc(1, sizeof *processes);
    if (!processes)
        return NULL;
    processes->binaries = binaries;
    TAILQ_INIT(&processes->order);
    return processes;
}

static void mappings_clear(struct processes *processes, struct process *process)
{
    for (size_t i = 0; i < process->mapping_count; i++)
        binaries_release(processes->binaries, process->mappings[i].binary);
    free(TAKE(process->mappings));
    processes->mapping_count -= process->mapping_count;
    process->mapping_count = 0;
}

static void process_unlist(struct process *process)
{
    if (process->is_listed)
        LIST_REMOVE(process, in_listed);
    process->is_listed = false;
}

static void process_list(struct processes *processes, struct process *process)
{
    if (!process->is_listed)
        LIST_INSERT_HEAD(&processes->listed, process, in_listed);
    process->is_listed = true;
}

static void process_remove(struct processes *processes, struct process *process)
{
    if (!process)
        return;
    mappings_clear(processes, process);
    process_unlist(process);
    LIST_REMOVE(process, in_bucket);
    TAILQ_REMOVE(&processes->order, process, in_order);
    processes->count--;
    free(process);
}

static void remove_all(struct processes *processes)
{
    while (!TAILQ_EMPTY(&processes->order))
        process_remove(processes, TAILQ_FIRST(&processes->order));
}

void processes_destroy(struct processes *processes)
{
    if (!processes)
        return;
    remove_all(processes);
    free(processes);
}

static void evict_past_caps(struct processes *processes)
{
    while (processes->count > PROCESSES_MAX || processes->mapping_count > PROCESSES_MAX_MAPPINGS) {
        process_remove(processes, TAILQ_FIRST(&processes->order));
        processes->dropped++;
    }
}

static struct process *process_find(struct processes *processes, pid_t pid)
{
    struct process *process;
    LIST_FOREACH(process, &processes->buckets[(uint32_t)pid % BUCKETS], in_bucket) {
        if (process->pid == pid) {
            TAILQ_REMOVE(&processes->order, process, in_order);
            TAILQ_INSERT_TAIL(&processes->order, process, in_order);
            return process;
        }
    }
    return NULL;
}

/* An empty process in place of whatever had the pid, or NULL. */
static struct process *process_start(struct processes *processes, pid_t pid)
{
    process_remove(processes, process_find(processes, pid));
    struct process *process = calloc(1, sizeof *process);
    if (!process) {
        processes->dropped++;
        return NULL;
    }
    process->pid = pid;
    LIST_INSERT_HEAD(&processes->buckets[(uint32_t)pid % BUCKETS], process, in_bucket);
    TAILQ_INSERT_TAIL(&processes->order, process, in_order);
    processes->count++;
    return process;
}

static struct process *process_find_or_adopt(struct processes *processes, pid_t pid, pid_t tid)
{
    struct process *process = process_find(processes, pid);
    if (process || !(process = process_start(processes, pid)))
        return process;
    /* For all we know, its leader has left already. */
    process->may_have_threads = process->may_end_unseen = true;
    process->reread_tid = tid;
    process_list(processes, process);
    return process;
}

static size_t first_ending_after(const struct process *process, uint64_t address)
{
    size_t low = 0;
    for (size_t high = process->mapping_count; low < high;) {
        size_t middle = (low + high) / 2;
        if (process->mappings[middle].end <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

/* Puts `pieces`, whose references it takes, in place of the mappings from `first` up to `last`. */
static void mappings_splice(struct processes *processes, struct process *process, size_t first,
                            size_t last, const struct mapping *pieces, size_t piece_count)
{
    size_t count = process->mapping_count - (last - first) + piece_count;
    size_t room = MAX(count, process->mapping_count);
    struct mapping *all =
        count <= PROCESS_MAX_MAPPINGS ? reallocarray(process->mappings, room, sizeof *all) : NULL;
    if (!all) {
        /* Refusing only the new mapping would leave the old one there to give false names. */
        for (size_t i = 0; i < piece_count; i++)
            binaries_release(processes->binaries, pieces[i].binary);
        processes->dropped += count;
        mappings_clear(processes, process);
        return;
    }
    for (size_t i = first; i < last; i++)
        binaries_release(processes->binaries, all[i].binary);
    memmove(all + first + piece_count, all + last, (process->mapping_count - last) * sizeof *all);
    memcpy(all + first, pieces, piece_count * sizeof *all);
    processes->mapping_count += count - process->mapping_count;
    process->mappings = all;
    process->mapping_count = count;
}

static struct mapping mapping_part(struct mapping whole, uint64_t start, uint64_t end)
{
    return (struct mapping){start, end, whole.offset + (start - whole.start), whole.mapped_ns,
                            binary_retain(whole.binary)};
}

static struct mapping mapping_from(struct processes *processes, const struct record_map *map,
                                   int64_t time_ns)
{
    struct mapping mapping = {map->start, map->end, map->offset, time_ns, NULL};
    const char *path = map->path;
    if (strcmp(path, "[vdso]") == 0) {
        mapping.offset = 0;
        /* A 32-bit process has another vDSO than ours. */
        if (map->end <= UINT64_C(1) << 32)
            path = "[vdso32]";
    }
    mapping.binary = binaries_get(processes->binaries, path, &map->identity);
    return mapping;
}

static void process_map(struct processes *processes, struct process *process,
                        const struct record_map *map, int64_t time_ns)
{
    const struct mapping *old = process->mappings;
    size_t first = first_ending_after(process, map->start);
    size_t last = first;
    while (last < process->mapping_count && old[last].start < map->end)
        last++;
    struct mapping pieces[3];
    size_t count = 0;
    if (first < last && old[first].start < map->start)
        pieces[count++] = mapping_part(old[first], old[first].start, map->start);
    pieces[count++] = mapping_from(processes, map, time_ns);
    if (first < last && old[last - 1].end > map->end)
        pieces[count++] = mapping_part(old[last - 1], map->end, old[last - 1].end);
    mappings_splice(processes, process, first, last, pieces, count);
}

struct proc_reading {
    struct processes *processes;
    struct process *process;
};

static void add_entry(const struct map_entry *entry, void *context)
{
    const struct proc_reading *reading = context;
    if (!entry->is_executable)
        return;
    struct record_map map = {entry->start, entry->end, entry->offset,
                             .identity = {.device = entry->device, .inode = entry->inode},
                             .path = entry->path};
    process_map(reading->processes, reading->process, &map, clock_monotonic_ns());
}

/* Adds to what is known, which is all that is left if the process has ended in the meantime. */
static int process_read(struct processes *processes, struct process *process, pid_t tid)
{
    process->read_ns = clock_monotonic_ns();
    return maps_read(tid, add_entry, &(struct proc_reading){processes, process});
}

size_t processes_scan(struct processes *processes)
{
    remove_all(processes);
    CLEANUP(name_list_deinit) struct name_list pids = {0};
    file_list("/proc", "[1-9]*", &pids);
    size_t denied = 0;
    for (size_t i = 0; i < pids.count; i++) {
        struct process *process = process_start(processes, (pid_t)strtol(pids.names[i], NULL, 10));
        if (!process)
            continue;
        process->may_have_threads = true;
        int status = process_read(processes, process, process->pid);
        denied += status == -EACCES || status == -EPERM;
        if (process->mapping_count == 0)
            process_remove(processes, process);
        evict_past_caps(processes);
    }
    return denied;
}

int processes_explain_denied(size_t denied, struct error *err)
{
    /* With the capability, only a security module refuses, and only for a few processes. */
    if (privileges_have(CAP_SYS_PTRACE) || (denied == 0 && geteuid() != 0))
        return 0;
    return error_set(err, -EACCES,
                     "without CAP_SYS_PTRACE, containers, deleted files and other users' processes "
                     "that started before the agent may have no names; grant it (under systemd, "
                     "with the drop-in that perfgauge ships)");
}

static void apply_fork(struct processes *processes, const struct record *record)
{
    struct process *parent = NULL;
    if (record->parent_pid > 0)
        parent = process_find_or_adopt(processes, record->parent_pid, record->parent_pid);
    if (record->pid == record->parent_pid) {
        if (parent)
            parent->may_have_threads = true;
        return;
    }
    struct process *child = process_start(processes, record->pid);
    if (!child || !parent || parent->mapping_count == 0)
        return;
    child->mappings = calloc(parent->mapping_count, sizeof *child->mappings);
    for (size_t i = 0; child->mappings && i < parent->mapping_count; i++) {
        struct mapping mapping = parent->mappings[i];
        if (mapping.mapped_ns <= record->time_ns)
            child->mappings[child->mapping_count++] =
                mapping_part(mapping, mapping.start, mapping.end);
    }
    processes->mapping_count += child->mapping_count;
}

static void apply_exit(struct processes *processes, const struct record *record)
{
    struct process *process =
        record->tid == record->pid ? process_find(processes, record->pid) : NULL;
    if (process && process->may_have_threads) {
        process->may_end_unseen = true;
        process_list(processes, process);
    } else {
        process_remove(processes, process);
    }
}

static void apply_map(struct processes *processes, const struct record *record)
{
    struct process *process = process_find_or_adopt(processes, record->pid, record->tid);
    if (process)
        process_map(processes, process, &record->map, record->time_ns);
}

/* Pid 0 stands for every process outside our pid namespace. */
static bool can_follow(const struct processes *processes, const struct record *record)
{
    return record->pid > 0 && record->time_ns >= processes->blind_until_ns;
}

void processes_apply(struct processes *processes, const struct record *record)
{
    if (record->kind == RECORD_GAP) {
        remove_all(processes);
        processes->blind_until_ns = MAX(processes->blind_until_ns, record->lost.until_ns);
    }
    if (!can_follow(processes, record))
        return;
    if (record->kind == RECORD_MAP)
        apply_map(processes, record);
    else if (record->kind == RECORD_EXEC)
        process_start(processes, record->pid);
    else if (record->kind == RECORD_FORK)
        apply_fork(processes, record);
    else if (record->kind == RECORD_EXIT)
        apply_exit(processes, record);
    evict_past_caps(processes);
}

const struct mapping *processes_find(struct processes *processes, const struct record *sample)
{
    evict_past_caps(processes);
    struct process *process =
        sample->pid > 0 ? process_find_or_adopt(processes, sample->pid, sample->tid) : NULL;
    if (!process)
        return NULL;
    size_t index = first_ending_after(process, sample->sample.address);
    if (index < process->mapping_count && process->mappings[index].start <= sample->sample.address)
        return process->mappings[index].mapped_ns <= sample->time_ns ? &process->mappings[index]
                                                                     : NULL;
    if (process->mapping_count == 0 || sample->time_ns - process->read_ns > REREAD_PAUSE_NS) {
        process->reread_tid = sample->tid;
        process_list(processes, process);
    }
    return NULL;
}

static void process_refresh(struct processes *processes, struct process *process, int64_t stream_ns)
{
    if (process->reread_tid && process_read(processes, process, process->reread_tid) == -ENOENT)
        process_read(processes, process, process->pid);
    process->reread_tid = 0;
    /* One that is gone may still have samples in the rings, so it waits for the stream. */
    if (!process->may_end_unseen)
        process_unlist(process);
    else if (process->gone_ns && process->gone_ns <= stream_ns)
        process_remove(processes, process);
    else if (!process->gone_ns && maps_process_is_gone(process->pid))
        process->gone_ns = clock_monotonic_ns();
}

void processes_refresh(struct processes *processes, int64_t stream_ns)
{
    struct process *next;
    for (struct process *process = LIST_FIRST(&processes->listed); process; process = next) {
        next = LIST_NEXT(process, in_listed);
        if (processes->mapping_count > PROCESSES_MAX_MAPPINGS)
            break;
        process_refresh(processes, process, stream_ns);
    }
    evict_past_caps(processes);
}

size_t processes_count(const struct processes *processes)
{
    return processes->count;
}

uint64_t processes_take_dropped(struct processes *processes)
{
    uint64_t dropped = processes->dropped;
    processes->dropped = 0;
    return dropped;
}
