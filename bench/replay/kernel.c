#include "bench/replay/kernel.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "bench/replay/meter.h"
#include "host/clock.h"
#include "host/process.h"
#include "host/ring.h"

enum {
    MAX_DESCRIPTORS = 8192,
    MAX_EVENTS_OF_CPU = 40,
};

struct event {
    bool is_open;
    bool is_on;
    bool has_woken;
    int cpu;
    struct perf_event_attr attr;
    struct event *leader;
    struct event *next_member;
    struct event *output; /* that has its ring, or NULL */
    struct ring ring;
    uint64_t woken_at; /* the ring's head */
    uint64_t lost;
};

struct cpu {
    struct event *events[MAX_EVENTS_OF_CPU];
    size_t count;
    int hurried_count;
};

static struct {
    int cpu_count; /* 0 until the start */
    int real_fds[2];
    struct event events[MAX_DESCRIPTORS];
    struct cpu cpus[KERNEL_MAX_CPUS];
    int woken[READERS][MAX_DESCRIPTORS];
    size_t woken_count[READERS];
    struct kernel_counts counts;
} kernel;

// NOLINTBEGIN(bugprone-macro-parentheses): it declares `each`
#define events_for_each(each, number)                                                              \
    for (struct event **slot = kernel.cpus[number].events, *each;                                  \
         slot < kernel.cpus[number].events + kernel.cpus[number].count && (each = *slot); slot++)
// NOLINTEND(bugprone-macro-parentheses)

static struct event *event_of(int fd)
{
    return fd >= 0 && fd < MAX_DESCRIPTORS && kernel.events[fd].is_open ? &kernel.events[fd] : NULL;
}

static int fd_of(const struct event *event)
{
    return (int)(event - kernel.events);
}

static bool is_software(const struct event *event, uint64_t config)
{
    return event->attr.type == PERF_TYPE_SOFTWARE && event->attr.config == config;
}

static bool is_hurried(const struct event *event)
{
    return is_software(event, PERF_COUNT_SW_CPU_CLOCK) && event->leader != event &&
           event->attr.sample_period > 0 && event->attr.sample_period < 2 * NS_PER_MS;
}

WRAP(int, perf_open, struct perf_event_attr *attr, pid_t pid, int cpu, int group_fd)
{
    if (!kernel.cpu_count || cpu < 0)
        return real_perf_open(attr, pid, cpu, group_fd);
    int fd = eventfd(0, EFD_NONBLOCK);
    if (fd < 0 || fd >= MAX_DESCRIPTORS || kernel.cpus[cpu].count == MAX_EVENTS_OF_CPU)
        return -EMFILE;
    struct event *event = &kernel.events[fd];
    *event = (struct event){true, !attr->disabled, .cpu = cpu, .attr = *attr, .leader = event};
    if (group_fd >= 0) {
        struct event *last = event->leader = &kernel.events[group_fd];
        while (last->next_member)
            last = last->next_member;
        last->next_member = event;
    }
    kernel.cpus[cpu].events[kernel.cpus[cpu].count++] = event;
    return fd;
}

WRAP(int, close, int fd)
{
    struct event *event = event_of(fd);
    if (!event)
        return real_close(fd);
    struct cpu *cpu = &kernel.cpus[event->cpu];
    size_t kept = 0;
    events_for_each(other, event->cpu)
    {
        if (other->next_member == event)
            other->next_member = event->next_member;
        if (other != event)
            cpu->events[kept++] = other;
    }
    cpu->count = kept;
    kernel.counts.ring_bytes -= event->ring.size_bytes;
    event->is_open = false;
    return real_close(fd);
}

WRAP(int, ring_map, struct ring *ring, int fd, size_t size_bytes)
{
    struct event *event = event_of(fd);
    if (!event)
        return real_ring_map(ring, fd, size_bytes);
    size_t page_bytes = (size_t)sysconf(_SC_PAGESIZE);
    uint8_t *area = mmap(NULL, page_bytes + size_bytes, PROT_READ | PROT_WRITE,
                         MAP_SHARED | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    if (area == MAP_FAILED)
        return -ENOMEM;
    *ring = event->ring = (struct ring){(void *)area, area + page_bytes, .size_bytes = size_bytes};
    event->output = event;
    kernel.counts.ring_bytes += size_bytes;
    return 0;
}

static int other_cpus_fd(void)
{
    return kernel.real_fds[sched_getcpu() == 0];
}

WRAP(int, ioctl, int fd, unsigned long request, void *argument)
{
    struct event *event = event_of(fd);
    if (!event)
        return real_ioctl(fd, request, argument);
    kernel.cpus[event->cpu].hurried_count -= is_hurried(event);
    if (request == PERF_EVENT_IOC_SET_OUTPUT)
        event->output = event_of((int)(intptr_t)argument);
    else if (request == PERF_EVENT_IOC_PERIOD)
        event->attr.sample_period = *(const uint64_t *)argument;
    else
        event->is_on = request == PERF_EVENT_IOC_ENABLE;
    kernel.cpus[event->cpu].hurried_count += is_hurried(event);
    return real_ioctl(other_cpus_fd(), PERF_EVENT_IOC_PERIOD, &(uint64_t){3600 * NS_PER_SEC});
}

/* As PERF_FORMAT_GROUP with PERF_FORMAT_ID has it. Returns the end. */
static uint64_t *group_put(const struct event *leader, int64_t time_ns, uint64_t *words)
{
    uint64_t *size = words++;
    *size = 0;
    for (const struct event *member = leader; member; member = member->next_member, ++*size) {
        bool is_clock = is_software(member, PERF_COUNT_SW_CPU_CLOCK);
        *words++ = (uint64_t)(is_clock ? time_ns : time_ns / COUNT_EVERY_NS);
        *words++ = (uint64_t)fd_of(member);
    }
    return words;
}

WRAP(ssize_t, read, int fd, void *out, size_t size)
{
    const struct event *event = event_of(fd);
    if (!event)
        return real_read(fd, out, size);
    if (real_read(other_cpus_fd(), out, sizeof(uint64_t)) < 0)
        return -1;
    int64_t now_ns = clock_monotonic_ns();
    if (event->attr.read_format & PERF_FORMAT_GROUP)
        return (char *)group_put(event->leader, now_ns, out) - (char *)out;
    int64_t times[] = {now_ns, now_ns, now_ns};
    memcpy(out, times, sizeof times);
    return sizeof times;
}

WRAP(int, cpus_online, const char *sysfs, struct cpu_set *out, struct error *err)
{
    int status = real_cpus_online(sysfs, out, err);
    if (kernel.cpu_count)
        *out = (struct cpu_set){0};
    for (int cpu = 0; cpu < kernel.cpu_count; cpu++)
        cpu_set_add(out, cpu);
    return status;
}

int kernel_start(int cpu_count, struct error *err)
{
    if (process_raise_descriptor_limit() < MAX_DESCRIPTORS)
        return error_set(err, -EMFILE, "it takes %d descriptors (ulimit -Hn)", MAX_DESCRIPTORS);
    for (int cpu = 0; cpu < 2; cpu++) {
        struct perf_event_attr attr = perf_attr_timed(perf_software(PERF_COUNT_SW_CPU_CLOCK), 0);
        attr.sample_period = 3600 * NS_PER_SEC;
        if ((kernel.real_fds[cpu] = perf_open(&attr, -1, cpu, -1)) < 0)
            return perf_explain(kernel.real_fds[cpu], err);
    }
    /* Touched now, so that it does not count as the product's memory. */
    explicit_bzero(kernel.events, sizeof kernel.events);
    kernel.cpu_count = cpu_count;
    return 0;
}

static bool ring_put(struct ring *ring, const struct perf_event_header *record)
{
    if (ring_free_bytes(ring) < record->size)
        return false;
    size_t start = ring->control->data_head & (ring->size_bytes - 1);
    size_t first_part = MIN(record->size, ring->size_bytes - start);
    memcpy((uint8_t *)ring->data + start, record, first_part);
    memcpy((uint8_t *)ring->data, (const uint8_t *)record + first_part, record->size - first_part);
    ring->control->data_head += record->size;
    return true;
}

static void wake(struct event *owner)
{
    enum reader reader = owner->attr.mmap2 ? READER_PROFILER : READER_AGENT;
    if (owner->has_woken)
        return;
    owner->has_woken = true;
    kernel.woken[reader][kernel.woken_count[reader]++] = fd_of(owner);
    eventfd_write(fd_of(owner), 1);
}

static void put(const struct event *event, const struct perf_event_header *record)
{
    struct event *owner = event->output;
    if (!owner || !event->is_on)
        return;
    struct {
        struct perf_event_header header;
        uint64_t id, count, task;
        int64_t time_ns;
    } loss = {{PERF_RECORD_LOST, 0, sizeof loss}, 0, owner->lost, 0, 0};
    if (owner->lost && (loss.time_ns = clock_monotonic_ns()) &&
        ring_put(&owner->ring, &loss.header))
        owner->lost = 0;
    bool is_lost = owner->lost || !ring_put(&owner->ring, record);
    owner->lost += is_lost;
    kernel.counts.lost_records += is_lost;
    kernel.counts.records++;
    uint64_t mark =
        owner->attr.watermark ? owner->attr.wakeup_watermark : owner->ring.size_bytes / 2;
    bool is_past_mark = owner->ring.control->data_head - owner->woken_at > mark;
    owner->woken_at += is_past_mark ? mark : 0;
    if (is_past_mark || (!event->attr.watermark && event->attr.wakeup_events))
        wake(owner);
}

static const struct event *sampling_event(int cpu)
{
    events_for_each(event, cpu) if (event->attr.mmap2) return event;
    return NULL;
}

const struct perf_event_attr *kernel_sampling(int cpu)
{
    const struct event *event = sampling_event(cpu);
    return event ? &event->attr : NULL;
}

void kernel_sample(int cpu, const struct perf_event_header *record)
{
    put(sampling_event(cpu), record);
}

void kernel_side_band(int cpu, const struct perf_event_header *record)
{
    events_for_each(event, cpu)
    {
        const struct perf_event_attr *attr = &event->attr;
        if (record->type == PERF_RECORD_MMAP2  ? attr->mmap2
            : record->type == PERF_RECORD_COMM ? attr->comm
                                               : attr->task)
            put(event, record);
    }
}

/* Every sample but the profiler's begins alike. `words` has the rest from its fourth on. */
static void sample_put(const struct event *event, const struct scene *scene, uint64_t *words,
                       const uint64_t *end)
{
    struct perf_event_header header = {PERF_RECORD_SAMPLE, 0, (uint16_t)((end - words) * 8)};
    memcpy(words, &header, sizeof header);
    words[1] = (uint32_t)scene->pid | (uint64_t)scene->tid << 32;
    words[2] = (uint64_t)scene->time_ns;
    put(event, (const void *)words);
}

void kernel_trace(const struct scene *scene, struct perf_code tracepoint, const void *fields,
                  size_t size)
{
    uint64_t words[128] = {0};
    words[3] = size;
    memcpy((char *)&words[3] + sizeof(uint32_t), fields, size);
    events_for_each(event, scene->cpu) if (event->attr.type == PERF_TYPE_TRACEPOINT &&
                                           event->attr.config == tracepoint.config &&
                                           (event->attr.sample_type & PERF_SAMPLE_RAW))
        sample_put(event, scene, words, words + 3 + (size + sizeof(uint32_t) + 7) / 8);
}

static void reading_put(const struct event *event, const struct scene *scene)
{
    uint64_t words[5 + 2 * MAX_EVENTS_OF_CPU];
    uint64_t *end = group_put(event->leader, scene->time_ns, words + 3);
    *end++ = scene->cgroup_id;
    sample_put(event, scene, words, end);
}

void kernel_switch(const struct scene *scene)
{
    events_for_each(event, scene->cpu) if (event->attr.sample_period == 1 &&
                                           (is_software(event, PERF_COUNT_SW_CGROUP_SWITCHES) ||
                                            is_software(event, PERF_COUNT_SW_CONTEXT_SWITCHES)))
        reading_put(event, scene);
}

void kernel_tick(const struct scene *scene)
{
    if (kernel.cpus[scene->cpu].hurried_count == 0)
        return;
    events_for_each(event, scene->cpu) if (is_hurried(event)) reading_put(event, scene);
}

bool kernel_has_woken(enum reader reader)
{
    return kernel.woken_count[reader] > 0;
}

void kernel_note_polled(enum reader reader)
{
    while (kernel.woken_count[reader] > 0) {
        int fd = kernel.woken[reader][--kernel.woken_count[reader]];
        if (event_of(fd))
            eventfd_read(fd, &(eventfd_t){0});
        kernel.events[fd].has_woken = false;
    }
}

struct kernel_counts kernel_count(void)
{
    return kernel.counts;
}
