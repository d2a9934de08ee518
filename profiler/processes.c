#include "profiler/processes.h"

#include <linux/capability.h>
#include <stdio.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/maps.h"
#include "host/privileges.h"
#include "host/process.h"
#include "profiler/jvm/jvms.h"

enum {
    BUCKETS = 4096,
};

#define REREAD_PAUSE_NS (10 * NS_PER_SEC)

/* A program talks to us by mapping a memfd for a moment. The kernel keeps its name short. */
#define MARKER "/memfd:perfgauge:"
#define LABEL_MARKER MARKER "label:"
#define PHASE_LOST "[phase not known]"

struct process {
    LIST_ENTRY(process) in_bucket; /* beside the pid, so that a search reads one cache line */
    pid_t pid;
    pid_t reread_tid;      /* 0, or a thread to read its mappings through; the leader may be gone */
    bool may_have_threads; /* so that the leader's exit need not be its end */
    bool may_end_unseen;
    bool is_listed;      /* among those that the next refresh looks at */
    bool awaits_program; /* the first file that an exec maps */
    bool may_be_in_exec;
    uint64_t program_address;
    uint64_t jvm_address;
    char *label;
    uint64_t label_serial;
    int64_t began_ns;
    int64_t read_ns;
    int64_t gone_ns;
    struct mappings mappings;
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
    bool is_partial;
    int64_t blind_until_ns;
    uint64_t label_serial;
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
    processes->mapping_count -= process->mappings.count;
    mappings_clear(&process->mappings, processes->binaries);
    process_unlist(process);
    LIST_REMOVE(process, in_bucket);
    TAILQ_REMOVE(&processes->order, process, in_order);
    processes->count--;
    free(process->label);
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

/* Keeping the order touches three other entries, and it matters only near a cap. */
static void process_note_use(struct processes *processes, struct process *process)
{
    if (processes->count < PROCESSES_MAX / 2 &&
        processes->mapping_count < PROCESSES_MAX_MAPPINGS / 2)
        return;
    TAILQ_REMOVE(&processes->order, process, in_order);
    TAILQ_INSERT_TAIL(&processes->order, process, in_order);
}

static struct process *process_find(struct processes *processes, pid_t pid)
{
    struct process *process;
    LIST_FOREACH(process, &processes->buckets[(uint32_t)pid % BUCKETS], in_bucket) {
        if (process->pid == pid) {
            process_note_use(processes, process);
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
    process->may_end_unseen = processes->is_partial;
    if (process->may_end_unseen)
        process_list(processes, process);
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

static void process_map(struct processes *processes, struct process *process, struct mapping added)
{
    if (!process->jvm_address && added.binary && strcmp(added.binary->name, JVM_LIBRARY) == 0)
        process->jvm_address = added.start;
    processes->mapping_count -= process->mappings.count;
    processes->dropped += mappings_put(&process->mappings, processes->binaries, added);
    processes->mapping_count += process->mappings.count;
}

struct proc_reading {
    struct processes *processes;
    struct process *process;
    char program[PATH_MAX];
};

static void add_entry(const struct map_entry *entry, void *context)
{
    const struct proc_reading *reading = context;
    if (!entry->is_executable || text_starts_with(entry->path, MARKER))
        return;
    if (entry->path[0] && strcmp(entry->path, reading->program) == 0)
        reading->process->program_address = entry->start;
    struct record_map map = {entry->start, entry->end, entry->offset,
                             .identity = {.device = entry->device, .inode = entry->inode},
                             .path = entry->path};
    struct mapping mapping = mapping_from(reading->processes->binaries, &map, clock_monotonic_ns());
    mapping.seen_ns = reading->process->read_ns;
    /* Samples that are still in the rings must not lose a mapping that has stayed as it was. */
    const struct mapping *old = mappings_find(&reading->process->mappings, mapping.start);
    if (old && old->end >= mapping.end && old->binary == mapping.binary &&
        mapping_offset_of(old, mapping.start) == mapping.offset)
        mapping.mapped_ns = old->mapped_ns;
    process_map(reading->processes, reading->process, mapping);
}

static int read_through(struct processes *processes, struct process *process, pid_t tid)
{
    struct proc_reading reading = {processes, process, ""};
    char link[32];
    snprintf(link, sizeof link, "/proc/%d/exe", tid);
    if (readlink(link, reading.program, sizeof reading.program - 1) > 0)
        process->awaits_program = false;
    return maps_read(tid, add_entry, &reading);
}

/* Adds to what is known, which is all that is left if the process has ended in the meantime. */
static int process_read(struct processes *processes, struct process *process, pid_t tid)
{
    process->read_ns = clock_monotonic_ns();
    int status = read_through(processes, process, tid);
    return status == -ENOENT ? read_through(processes, process, process->pid) : status;
}

int processes_learn(struct processes *processes, pid_t pid)
{
    struct process *process = process_start(processes, pid);
    if (!process)
        return -ENOMEM;
    process->may_have_threads = true;
    int status = process_read(processes, process, pid);
    if (process->mappings.count == 0)
        process_remove(processes, process);
    evict_past_caps(processes);
    return status;
}

size_t processes_scan(struct processes *processes, bool is_partial)
{
    processes->is_partial = is_partial;
    remove_all(processes);
    CLEANUP(name_list_deinit) struct name_list pids = {0};
    file_list("/proc", "[1-9]*", &pids);
    size_t denied = 0;
    for (size_t i = 0; i < pids.count; i++) {
        int status = processes_learn(processes, (pid_t)strtol(pids.names[i], NULL, 10));
        denied += status == -EACCES || status == -EPERM;
    }
    return denied;
}

int processes_explain_denied(size_t denied, struct error *err)
{
    /* With the capability, only a security module refuses, and only for a few processes. */
    if (privileges_have(CAP_SYS_PTRACE) || (denied == 0 && !privileges_are_from_root()))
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
    if (child)
        child->began_ns = record->time_ns;
    if (!child || !parent)
        return;
    child->program_address = parent->program_address;
    child->label = parent->label ? strdup(parent->label) : NULL;
    child->label_serial = parent->label_serial;
    child->mappings = mappings_copy(&parent->mappings, record->time_ns);
    processes->mapping_count += child->mappings.count;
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

static void apply_exec(struct processes *processes, const struct record *record)
{
    struct process *process = process_start(processes, record->pid);
    if (!process)
        return;
    process->began_ns = record->time_ns;
    process->awaits_program = process->may_be_in_exec = true;
}

static void process_label(struct processes *processes, struct process *process, const char *text)
{
    size_t length = strlen(text) - (text_ends_with(text, DELETED_MARK) ? strlen(DELETED_MARK) : 0);
    free(process->label);
    process->label = length > 0 ? strndup(text, MIN(length, PROCESSES_MAX_LABEL_BYTES)) : NULL;
    process->label_serial = ++processes->label_serial;
}

static void apply_map(struct processes *processes, const struct record *record)
{
    struct process *process = process_find_or_adopt(processes, record->pid, record->tid);
    const char *path = record->map.path;
    if (process && text_starts_with(path, LABEL_MARKER))
        process_label(processes, process, path + strlen(LABEL_MARKER));
    if (!process || text_starts_with(path, MARKER))
        return;
    struct mapping mapping = mapping_from(processes->binaries, &record->map, record->time_ns);
    if (process->awaits_program && (!mapping.binary || mapping.binary->kind == BINARY_KIND_FILE)) {
        process->program_address = mapping.start;
        process->awaits_program = false;
    }
    process_map(processes, process, mapping);
}

/* Pid 0 stands for every process outside our pid namespace. */
static bool can_follow(const struct processes *processes, const struct record *record)
{
    return record->pid > 0 && record->time_ns >= processes->blind_until_ns;
}

/* All mappings are stale. A process that had a phase is still in one, but it may be another. */
static void apply_gap(struct processes *processes, const struct record *record)
{
    for (size_t left = processes->count; left > 0; left--) {
        struct process *process = TAILQ_FIRST(&processes->order);
        pid_t pid = process->pid;
        bool has_phase = process->label;
        process_remove(processes, process);
        if (has_phase && process_exists(pid) &&
            (process = process_find_or_adopt(processes, pid, pid)))
            process_label(processes, process, PHASE_LOST);
    }
    processes->blind_until_ns = MAX(processes->blind_until_ns, record->lost.until_ns);
}

void processes_apply(struct processes *processes, const struct record *record)
{
    if (record->kind == RECORD_GAP)
        apply_gap(processes, record);
    if (!can_follow(processes, record))
        return;
    if (record->kind == RECORD_MAP)
        apply_map(processes, record);
    else if (record->kind == RECORD_EXEC)
        apply_exec(processes, record);
    else if (record->kind == RECORD_FORK)
        apply_fork(processes, record);
    else if (record->kind == RECORD_EXIT)
        apply_exit(processes, record);
    evict_past_caps(processes);
}

/* Where the thread is in user mode, or 0 if the sample does not tell. */
static uint64_t user_address_of(const struct record *sample)
{
    const uint64_t *registers = sample->sample.stacks.registers;
    if (sample->sample.mode == SAMPLE_USER)
        return sample->sample.address;
    return registers ? registers[RECORD_REGISTER_OF_ADDRESS] : 0;
}

static void check_mapped(struct processes *processes, struct process *process,
                         const struct record *sample)
{
    if (process->may_be_in_exec || mappings_find(&process->mappings, user_address_of(sample)))
        return;
    if (process->mappings.count == 0 || sample->time_ns - process->read_ns > REREAD_PAUSE_NS) {
        process->reread_tid = sample->tid;
        process_list(processes, process);
    }
}

struct process_view processes_view(struct processes *processes, const struct record *sample)
{
    evict_past_caps(processes);
    if (sample->pid <= 0)
        return (struct process_view){0};
    /* A kernel thread has nothing to be learnt. */
    bool has_code = user_address_of(sample) != 0;
    struct process *process = has_code ? process_find_or_adopt(processes, sample->pid, sample->tid)
                                       : process_find(processes, sample->pid);
    if (!process)
        return (struct process_view){0};
    process->may_be_in_exec &= sample->sample.mode != SAMPLE_USER;
    if (has_code)
        check_mapped(processes, process, sample);
    return (struct process_view){process->mappings,
                                 process->program_address
                                     ? mappings_find(&process->mappings, process->program_address)
                                     : NULL,
                                 process->label,
                                 process->label_serial,
                                 process->jvm_address,
                                 process->began_ns,
                                 process->may_be_in_exec};
}

const struct mapping *processes_find_seen(struct processes *processes, pid_t pid, pid_t tid,
                                          uint64_t address, int64_t since_ns)
{
    evict_past_caps(processes);
    struct process *process = process_find(processes, pid);
    if (!process)
        return NULL;
    if (process->read_ns < since_ns)
        process_read(processes, process, tid);
    const struct mapping *mapping = mappings_find(&process->mappings, address);
    return mapping && mapping->seen_ns >= since_ns ? mapping : NULL;
}

static void process_refresh(struct processes *processes, struct process *process, int64_t stream_ns)
{
    if (process->reread_tid)
        process_read(processes, process, process->reread_tid);
    process->reread_tid = 0;
    /* One that is gone may still have samples in the rings, so it waits for the stream. */
    if (!process->may_end_unseen)
        process_unlist(process);
    else if (process->gone_ns && process->gone_ns <= stream_ns)
        process_remove(processes, process);
    else if (!process->gone_ns && !process_exists(process->pid))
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
