#include "profiler/trigger.h"

#include <sys/resource.h>

#include "base/cursor.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/ring.h"
#include "profiler/breakpoint.h"
#include "profiler/followers.h"
#include "profiler/sites.h"

enum {
    MAX_PROCESSES = 1 << 16,
    SMALLEST_RING_BYTES = 64 << 10,
    LARGEST_RING_BYTES = 1 << 20,
};

#define SAMPLE_TYPE (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID)

struct hit {
    int64_t time_ns;
    uint64_t address;
    uint64_t event_id;
    uint64_t lost; /* if above 0, it stands for so many that had no room */
    pid_t tid;
};

struct post {
    int cpu;
    int fd;
    struct ring ring;
    struct hit last; /* that was counted */
};

struct watched {
    struct sites armed;
    int64_t armed_ns;
    bool is_due;
};

struct trigger {
    uint64_t wanted_entries;
    struct trigger_state state;
    struct site_finder finder;
    struct post *posts;
    size_t post_count;
    struct followers breakpoints;
    struct map processes; /* struct watched, by pid */
    bool is_any_due;
    struct buffer hits; /* struct hit, of one round */
    uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

static struct perf_event_attr attr_for(struct perf_code code)
{
    code.exclude_kernel = code.exclude_hv = true;
    return perf_attr_timed(code, SAMPLE_TYPE);
}

/* Most of what may be locked is left for the sampler's rings. */
static size_t ring_bytes_for(int cpu_count)
{
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    size_t bytes = LARGEST_RING_BYTES;
    while (bytes > SMALLEST_RING_BYTES && bytes * (size_t)cpu_count > locked.rlim_cur / 4)
        bytes /= 2;
    return bytes;
}

static int post_open(struct trigger *trigger, int cpu, size_t ring_bytes)
{
    struct post *post = ARRAY_PUSH(trigger->posts, trigger->post_count);
    if (!post)
        return -ENOMEM;
    struct perf_event_attr attr = attr_for(perf_software(PERF_COUNT_SW_DUMMY));
    post->cpu = cpu;
    post->fd = perf_open(&attr, 0, cpu, -1);
    if (post->fd < 0)
        return post->fd;
    return ring_map(&post->ring, post->fd, ring_bytes) < 0 ? -ENOBUFS : 0;
}

int trigger_create(const char *function, uint64_t wanted_entries, struct trigger **out,
                   struct error *err)
{
    struct cpu_set online;
    int status = cpus_online("/sys", &online, err);
    if (status < 0)
        return status;
    CLEANUP(trigger_destroy) struct trigger *trigger = calloc(1, sizeof *trigger);
    if (!trigger)
        return error_no_memory(err);
    trigger->wanted_entries = wanted_entries;
    trigger->processes = MAP_OF(struct watched, MAX_PROCESSES);
    site_finder_init(&trigger->finder, function);
    cpu_set_for_each(cpu, &online) {
        status = post_open(trigger, cpu, ring_bytes_for(cpu_set_count(&online)));
        if (status == -ENOBUFS)
            return error_set(err, status, "too little memory may be locked; raise ulimit -l");
        if (status < 0)
            return followers_explain(status, getpid(), err);
    }
    *out = TAKE(trigger);
    return 0;
}

void trigger_destroy(struct trigger *trigger)
{
    if (!trigger)
        return;
    followers_deinit(&trigger->breakpoints);
    for (size_t i = 0; i < trigger->post_count; i++) {
        ring_unmap(&trigger->posts[i].ring);
        fd_close(&trigger->posts[i].fd);
    }
    free(trigger->posts);
    site_finder_deinit(&trigger->finder);
    map_deinit(&trigger->processes);
    buffer_deinit(&trigger->hits);
    free(trigger);
}

void trigger_add_process(struct trigger *trigger, pid_t pid)
{
    struct watched *process = pid > 0 ? map_add(&trigger->processes, (uint64_t)pid) : NULL;
    if (process)
        process->is_due = trigger->is_any_due = true;
}

/* A child has the breakpoints that its parent had at the fork. */
static void fork_apply(struct trigger *trigger, const struct record *record)
{
    const struct watched *found = map_find(&trigger->processes, (uint64_t)record->parent_pid);
    if (!found)
        return;
    struct watched parent = *found;
    struct watched *child = map_add(&trigger->processes, (uint64_t)record->pid);
    if (child && parent.armed_ns < record->time_ns)
        *child = parent;
    else
        trigger_add_process(trigger, record->pid);
}

static void exec_apply(struct trigger *trigger, const struct record *record)
{
    const struct watched *process = map_find(&trigger->processes, (uint64_t)record->pid);
    if (process && process->armed_ns < record->time_ns)
        map_remove(&trigger->processes, (uint64_t)record->pid);
}

void trigger_apply(struct trigger *trigger, const struct record *record)
{
    bool is_process = record->pid > 0 && record->pid == record->tid;
    if (record->kind == RECORD_MAP && record->map.path[0] == '/' && record->map.path[1] != '/' &&
        !text_starts_with(record->map.path, "/memfd:perfgauge:"))
        trigger_add_process(trigger, record->pid);
    else if (record->kind == RECORD_FORK && is_process)
        fork_apply(trigger, record);
    else if (record->kind == RECORD_EXEC)
        exec_apply(trigger, record);
    else if (record->kind == RECORD_EXIT && is_process)
        map_remove(&trigger->processes, (uint64_t)record->pid);
}

struct arming {
    struct trigger *trigger;
    uint64_t address;
    int status; /* or how many processes were armed */
    struct error *err;
};

static int thread_arm(pid_t tid, void *context)
{
    const struct arming *arming = context;
    struct trigger *trigger = arming->trigger;
    struct perf_event_attr attr = breakpoint_attr_for(arming->address, SAMPLE_TYPE);
    int status = 0;
    for (size_t i = 0; i < trigger->post_count && status == 0; i++) {
        const struct post *post = &trigger->posts[i];
        status = followers_add_until_exec(&trigger->breakpoints, attr, tid, post->cpu, post->fd);
    }
    return status;
}

/* Returns whether it set any. */
static int process_arm(struct arming *arming, pid_t pid, struct watched *process)
{
    struct sites sites;
    int status = sites_find(&arming->trigger->finder, pid, &sites, arming->err);
    for (size_t i = 0; i < sites.count && status >= 0; i++) {
        arming->address = sites.addresses[i];
        if (sites_have(&process->armed, arming->address))
            continue;
        status = follow_threads(pid, false, (struct following){thread_arm, NULL, arming});
        if (status < 0)
            return status == -ESRCH ? 0 : breakpoint_explain(status, pid, arming->err);
        process->armed_ns = clock_monotonic_ns();
        status = arming->trigger->state.is_armed = true;
    }
    process->armed = sites;
    return status;
}

static bool on_watched(uint64_t pid, void *value, void *context)
{
    struct watched *process = value;
    struct arming *arming = context;
    if (process->is_due && arming->status >= 0) {
        int status = process_arm(arming, (pid_t)pid, process);
        arming->status = status < 0 ? status : arming->status + status;
    }
    process->is_due = false;
    return process->armed.count > 0;
}

int trigger_arm(struct trigger *trigger, struct error *err)
{
    if (!trigger->is_any_due)
        return 0;
    trigger->is_any_due = false;
    followers_sweep(&trigger->breakpoints);
    struct arming arming = {.trigger = trigger, .err = err};
    map_sweep(&trigger->processes, on_watched, &arming);
    return arming.status;
}

/* Any other record comes out with the time 0. */
static struct hit hit_decode(const struct perf_event_header *header)
{
    struct cursor body = cursor_over(header + 1, header->size - sizeof *header);
    struct hit hit = {0};
    if (header->type == PERF_RECORD_LOST) {
        cursor_u64(&body);
        hit.lost = cursor_u64(&body);
    } else if (header->type == PERF_RECORD_SAMPLE) {
        hit.address = cursor_u64(&body);
    } else {
        return hit;
    }
    cursor_u32(&body);
    hit.tid = (pid_t)cursor_u32(&body);
    hit.time_ns = (int64_t)cursor_u64(&body);
    hit.event_id = cursor_u64(&body);
    return hit;
}

/*
 * A thread that began while we were arming can have a breakpoint of its own beside an inherited
 * one. Both then report each entry, one right after the other.
 */
static bool is_echo(const struct hit *hit, const struct hit *last)
{
    return !hit->lost && hit->tid == last->tid && hit->address == last->address &&
           hit->event_id != last->event_id && hit->time_ns - last->time_ns < NS_PER_MS;
}

static void post_drain(struct trigger *trigger, struct post *post, int64_t until_ns)
{
    ring_load(&post->ring);
    for (const struct perf_event_header *header;
         (header = ring_peek(&post->ring, trigger->scratch)); ring_advance(&post->ring, header)) {
        struct hit hit = hit_decode(header);
        if (hit.time_ns > until_ns && hit.time_ns < until_ns + PERF_FOREIGN_CLOCK_NS)
            break;
        if (!hit.time_ns || is_echo(&hit, &post->last))
            continue;
        hit.time_ns = MIN(hit.time_ns, until_ns);
        post->last = hit;
        buffer_append(&trigger->hits, &hit, sizeof hit);
    }
    ring_release(&post->ring);
}

static int compare_hits(const void *left_hit, const void *right_hit)
{
    const struct hit *left = left_hit;
    const struct hit *right = right_hit;
    return (left->time_ns > right->time_ns) - (left->time_ns < right->time_ns);
}

struct trigger_state trigger_count(struct trigger *trigger, int64_t until_ns)
{
    buffer_truncate(&trigger->hits, 0);
    for (size_t i = 0; i < trigger->post_count; i++)
        post_drain(trigger, &trigger->posts[i], until_ns);
    struct hit *hits = (struct hit *)trigger->hits.data;
    size_t count = trigger->hits.size / sizeof *hits;
    if (count > 1)
        qsort(hits, count, sizeof *hits, compare_hits);
    for (size_t i = 0; i < count && !trigger->state.fired_ns; i++) {
        trigger->state.entries += MAX(hits[i].lost, 1);
        if (trigger->state.entries < trigger->wanted_entries)
            continue;
        trigger->state.fired_ns = hits[i].time_ns;
        trigger->state.is_rough = hits[i].lost > 0;
    }
    return trigger->state;
}

int trigger_explain_unarmed(struct trigger *trigger, pid_t pid, struct error *err)
{
    return sites_explain_none(&trigger->finder, pid, err);
}
