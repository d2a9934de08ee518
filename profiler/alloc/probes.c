#include "profiler/alloc/probes.h"

#include <linux/capability.h>
#include <sys/ioctl.h>
#include <sys/resource.h>

#include "host/clock.h"
#include "host/privileges.h"
#include "profiler/breakpoint.h"

enum {
    SMALLEST_RING_BYTES = 256 << 10,
    LARGEST_RING_BYTES = 8 << 20,
    ALL_RINGS_BYTES = 256 << 20,
    SAMPLES_PER_WAKEUP = 16,
};

struct post {
    int cpu;
    int fd;
    struct lane lane;
    uint64_t previewed; /* a position in the ring */
};

struct probes {
    uint64_t stack_bytes;
    struct post *posts;
    size_t post_count;
    struct lane *lanes[CPU_LIMIT];
    struct pollfd watched[CPU_LIMIT + 1];
    uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

static const struct record_format format = {.period = 1, .has_stacks = true};

/* Half of what may be locked is left for the rings that tell of mappings. */
static size_t ring_bytes_for(int cpu_count)
{
    struct rlimit locked = {0};
    getrlimit(RLIMIT_MEMLOCK, &locked);
    size_t all_bytes = ALL_RINGS_BYTES;
    if (!privileges_have(CAP_IPC_LOCK))
        all_bytes = MIN(all_bytes, locked.rlim_cur / 2);
    size_t bytes = LARGEST_RING_BYTES;
    while (bytes > SMALLEST_RING_BYTES && bytes * (size_t)cpu_count > all_bytes)
        bytes /= 2;
    return bytes;
}

static int post_open(struct probes *probes, int cpu, size_t ring_bytes)
{
    struct post *post = ARRAY_PUSH(probes->posts, probes->post_count);
    if (!post)
        return -ENOMEM;
    struct perf_code code = perf_software(PERF_COUNT_SW_DUMMY);
    code.exclude_kernel = code.exclude_hv = true;
    struct perf_event_attr attr = perf_attr_timed(code, 0);
    attr.watermark = 1;
    attr.wakeup_watermark = (uint32_t)MIN(ring_bytes / 4, SAMPLES_PER_WAKEUP * probes->stack_bytes);
    post->cpu = cpu;
    post->lane.format = format;
    if ((post->fd = perf_open(&attr, 0, cpu, -1)) < 0)
        return post->fd;
    return ring_map(&post->lane.ring, post->fd, ring_bytes) < 0 ? -ENOBUFS : 0;
}

DEFINE_CLEANUP(probes_destroy, struct probes *)

int probes_create(uint64_t stack_bytes, struct probes **out, struct error *err)
{
    struct cpu_set online;
    int status = cpus_online("/sys", &online, err);
    if (status < 0)
        return status;
    CLEANUP(probes_destroy) struct probes *probes = calloc(1, sizeof *probes);
    if (!probes)
        return error_no_memory(err);
    probes->stack_bytes = stack_bytes;
    cpu_set_for_each(cpu, &online) {
        status = post_open(probes, cpu, ring_bytes_for(cpu_set_count(&online)));
        if (status == -ENOBUFS)
            return error_set(err, status, "too little memory may be locked; raise ulimit -l");
        if (status < 0)
            return followers_explain(status, getpid(), err);
    }
    for (size_t i = 0; i < probes->post_count; i++) {
        probes->lanes[i] = &probes->posts[i].lane;
        probes->watched[i] = (struct pollfd){.fd = probes->posts[i].fd, .events = POLLIN};
    }
    *out = TAKE(probes);
    return 0;
}

void probes_destroy(struct probes *probes)
{
    if (!probes)
        return;
    for (size_t i = 0; i < probes->post_count; i++) {
        ring_unmap(&probes->posts[i].lane.ring);
        fd_close(&probes->posts[i].fd);
    }
    free(probes->posts);
    free(probes);
}

struct arming {
    const struct probes *probes;
    struct breakpoints *breakpoints;
};

static int thread_arm(pid_t tid, void *context)
{
    const struct arming *arming = context;
    struct breakpoints *breakpoints = arming->breakpoints;
    int status = 0;
    for (int kind = 0; kind < PROBE_KINDS; kind++) {
        struct perf_event_attr attr =
            breakpoint_attr_for(breakpoints->addresses[kind], record_sample_type(&format));
        attr.sample_regs_user = RECORD_REGISTERS;
        attr.sample_stack_user = (uint32_t)arming->probes->stack_bytes;
        attr.exclude_callchain_user = attr.exclude_callchain_kernel = 1;
        for (size_t i = 0; i < arming->probes->post_count && status == 0; i++) {
            const struct post *post = &arming->probes->posts[i];
            status = followers_add_until_exec(&breakpoints->of_kind[kind], attr, tid, post->cpu,
                                              post->fd);
        }
    }
    return status;
}

int probes_arm(struct probes *probes, pid_t pid, struct breakpoints *breakpoints, struct error *err)
{
    struct arming arming = {probes, breakpoints};
    int status = follow_threads(pid, false, (struct following){thread_arm, NULL, &arming});
    if (status == 0)
        return 0;
    breakpoints_deinit(breakpoints);
    if (status == -EMFILE)
        return error_set(err, status,
                         "it takes two descriptors for each thread and CPU; raise ulimit -Hn");
    return breakpoint_explain(status, pid, err);
}

/* The kernel passes the request on to the threads that have inherited the event. */
void breakpoints_pause(struct breakpoints *breakpoints, const bool is_paused[PROBE_KINDS])
{
    for (int kind = 0; kind < PROBE_KINDS; kind++) {
        if (breakpoints->is_paused[kind] == is_paused[kind])
            continue;
        breakpoints->is_paused[kind] = is_paused[kind];
        const struct followers *followers = &breakpoints->of_kind[kind];
        for (size_t i = 0; i < followers->count; i++)
            ioctl(followers->events[i].fd,
                  is_paused[kind] ? PERF_EVENT_IOC_DISABLE : PERF_EVENT_IOC_ENABLE, 0);
    }
}

void breakpoints_deinit(struct breakpoints *breakpoints)
{
    for (int kind = 0; kind < PROBE_KINDS; kind++)
        followers_deinit(&breakpoints->of_kind[kind]);
}

bool probes_wait(struct probes *probes, int other_fd, int64_t deadline_ns)
{
    struct pollfd *other = &probes->watched[probes->post_count];
    *other = (struct pollfd){.fd = other_fd, .events = POLLIN};
    if (poll(probes->watched, probes->post_count + 1, clock_ms_until(deadline_ns)) <= 0)
        return false;
    for (size_t i = 0; i < probes->post_count; i++) {
        const struct ring *ring = &probes->posts[i].lane.ring;
        if (ring_free_bytes(ring) < ring->size_bytes / 2)
            return false;
    }
    return !other->revents && clock_monotonic_ns() < deadline_ns;
}

void probes_preview(struct probes *probes, record_fn *visit, void *context)
{
    for (size_t i = 0; i < probes->post_count; i++) {
        struct post *post = &probes->posts[i];
        struct ring ahead = post->lane.ring;
        ahead.position = MAX(ahead.position, post->previewed);
        ring_load(&ahead);
        for (const struct perf_event_header *header; (header = ring_peek(&ahead, probes->scratch));
             ring_advance(&ahead, header)) {
            struct record record = record_decode(header, &format);
            visit(&record, context);
        }
        post->previewed = ahead.position;
    }
}

void probes_drain(struct probes *probes, int64_t until_ns, record_fn *deliver, void *context)
{
    stream_drain(probes->lanes, probes->post_count, until_ns, probes->scratch, deliver, context);
}
