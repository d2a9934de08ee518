#include "jobs/finding/notices.h"

#include <sys/ioctl.h>

#include "base/cleanup.h"
#include "host/clock.h"
#include "host/ring.h"
#include "jobs/finding/tracepoints.h"

enum {
    RING_BYTES = 64 << 10,
    LONGEST_RECORD_BYTES = 1280, /* the kernel cuts a path at 1024 */
};

#define POLL_NS (100 * NS_PER_MS)

/* One CPU's events and their ring. */
struct ear {
    int cpu;
    int family_fd; /* has the ring */
    int tracepoint_fds[TRACEPOINT_COUNT];
    struct ring ring;
    struct event *wake;
    int64_t next_ns; /* of its next record; INT64_MAX if there is none */
    struct ear *next_due;
};

struct notices {
    struct event_base *loop;
    event_callback_fn on_wake;
    void *context;
    struct tracepoints tracepoints;
    struct error no_tracepoints; /* why not, or empty */
    enum wakes wakes;
    struct event *poll;
    bool has_lost;
    struct cpu_set cpus;
    struct ear *ears;
    size_t ear_count;
    uint64_t scratch[RING_MAX_RECORD_BYTES / sizeof(uint64_t)];
};

static void ear_close(struct ear *ear)
{
    if (ear->wake)
        event_free(ear->wake);
    ring_unmap(&ear->ring);
    for (size_t i = 0; i < TRACEPOINT_COUNT; i++)
        fd_close(&ear->tracepoint_fds[i]);
    fd_close(&ear->family_fd);
}

static int tracepoint_open(const struct notices *notices, size_t name, int cpu)
{
    struct perf_event_attr attr =
        perf_attr_timed(notices->tracepoints.list[name].code, TRACEPOINT_SAMPLE_TYPE);
    attr.sample_period = 1;
    attr.wakeup_events = 1;
    attr.disabled = name == TRACEPOINT_EXEC && notices->wakes != WAKES_ON_CGROUPS_AND_EXECS;
    return perf_open(&attr, -1, cpu, -1);
}

static int ear_open(struct notices *notices, struct ear *ear, int cpu)
{
    struct perf_event_attr attr =
        perf_attr_timed(perf_software(PERF_COUNT_SW_DUMMY), FAMILY_SAMPLE_TYPE);
    attr.task = attr.comm = attr.comm_exec = attr.sample_id_all = true;
    *ear = (struct ear){cpu, perf_open(&attr, -1, cpu, -1), .tracepoint_fds = {-1, -1, -1, -1}};
    int status =
        ear->family_fd < 0 ? ear->family_fd : ring_map(&ear->ring, ear->family_fd, RING_BYTES);
    for (size_t i = 0; i < TRACEPOINT_COUNT && status == 0 && notices_move_code(notices, NULL);
         i++) {
        int fd = ear->tracepoint_fds[i] = tracepoint_open(notices, i, cpu);
        if (fd < 0 || ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ear->family_fd) < 0)
            status = fd < 0 ? fd : last_errno();
    }
    if (status < 0)
        return status;
    ear->wake = event_new(notices->loop, ear->family_fd, EV_READ | EV_PERSIST, notices->on_wake,
                          notices->context);
    return ear->wake && event_add(ear->wake, NULL) == 0 ? 0 : -ENOMEM;
}

struct notices *notices_create(struct event_base *loop, const struct mounts *mounts,
                               event_callback_fn on_wake, void *context)
{
    struct notices *notices = calloc(1, sizeof *notices);
    if (!notices)
        return NULL;
    notices->poll = event_new(loop, -1, EV_PERSIST, on_wake, context);
    if (!notices->poll) {
        free(notices);
        return NULL;
    }
    notices->loop = loop;
    notices->on_wake = on_wake;
    notices->context = context;
    tracepoints_load(mounts, &notices->tracepoints, &notices->no_tracepoints);
    return notices;
}

void notices_destroy(struct notices *notices)
{
    if (!notices)
        return;
    for (size_t i = 0; i < notices->ear_count; i++)
        ear_close(&notices->ears[i]);
    event_free(notices->poll);
    free(notices->ears);
    free(notices);
}

const struct perf_code *notices_move_code(const struct notices *notices, struct error *why_not)
{
    if (why_not)
        *why_not = notices->no_tracepoints;
    const struct tracepoint *attach = &notices->tracepoints.list[TRACEPOINT_ATTACH];
    return notices->no_tracepoints.message[0] ? NULL : &attach->code;
}

void notices_forget_cpu(struct notices *notices, int cpu)
{
    for (size_t i = 0; i < notices->ear_count; i++) {
        if (notices->ears[i].cpu != cpu)
            continue;
        ear_close(&notices->ears[i]);
        notices->ears[i] = notices->ears[--notices->ear_count];
        cpu_set_remove(&notices->cpus, cpu);
    }
}

static int ear_add(struct notices *notices, int cpu)
{
    struct ear *ears = reallocarray(notices->ears, notices->ear_count + 1, sizeof *ears);
    if (!ears)
        return -ENOMEM;
    notices->ears = ears;
    int status = ear_open(notices, &ears[notices->ear_count], cpu);
    if (status < 0) {
        ear_close(&ears[notices->ear_count]);
        return status;
    }
    notices->ear_count++;
    notices->has_lost = true;
    cpu_set_add(&notices->cpus, cpu);
    return 0;
}

/* A kernel can show tracepoints and still refuse to report them, as under lockdown. */
static void tracepoints_try(struct notices *notices, int cpu)
{
    if (!notices_move_code(notices, NULL))
        return;
    int fd = tracepoint_open(notices, TRACEPOINT_ATTACH, cpu);
    if (fd < 0)
        error_format(&notices->no_tracepoints, fd, "cannot open the cgroup tracepoints");
    fd_close(&fd);
}

int notices_follow_cpus(struct notices *notices, const struct cpu_set *cpus)
{
    struct cpu_set gone = notices->cpus;
    cpu_set_subtract(&gone, cpus);
    cpu_set_for_each(cpu, &gone)
        notices_forget_cpu(notices, cpu);
    int failure = 0;
    cpu_set_for_each(cpu, cpus) {
        int status = cpu_set_has(&notices->cpus, cpu) ? 0 : ear_add(notices, cpu);
        if (status < 0 && notices->ear_count == 0) {
            tracepoints_try(notices, cpu);
            status = ear_add(notices, cpu);
        }
        failure = status < 0 ? status : failure;
    }
    return failure;
}

enum wakes notices_wakes(const struct notices *notices)
{
    return notices->wakes;
}

void notices_set_wakes(struct notices *notices, enum wakes wakes)
{
    if (wakes == notices->wakes || !notices_move_code(notices, NULL))
        return;
    notices->wakes = wakes;
    bool has_execs = wakes == WAKES_ON_CGROUPS_AND_EXECS;
    struct timeval period = clock_timeval(POLL_NS);
    if (has_execs)
        event_del(notices->poll);
    else
        event_add(notices->poll, &period);
    for (struct ear *ear = notices->ears; ear < notices->ears + notices->ear_count; ear++) {
        ioctl(ear->tracepoint_fds[TRACEPOINT_EXEC],
              has_execs ? PERF_EVENT_IOC_ENABLE : PERF_EVENT_IOC_DISABLE, 0);
        if (wakes == WAKES_ON_TIMER_ALONE)
            event_del(ear->wake);
        else
            event_add(ear->wake, NULL);
    }
}

static void ear_look_ahead(struct notices *notices, struct ear *ear, int64_t until_ns)
{
    const struct perf_event_header *record = ring_peek(&ear->ring, notices->scratch);
    ear->next_ns = record ? notice_decode(record, &notices->tracepoints).time_ns : INT64_MAX;
    if (record && ear->next_ns > until_ns + PERF_FOREIGN_CLOCK_NS)
        ear->next_ns = until_ns;
}

static struct ear *ear_earliest(struct ear *due, int64_t until_ns)
{
    struct ear *earliest = NULL;
    for (struct ear *ear = due; ear; ear = ear->next_due)
        if (ear->next_ns <= until_ns && (!earliest || ear->next_ns < earliest->next_ns))
            earliest = ear;
    return earliest;
}

/* Links those that have records. */
static struct ear *ears_load(struct notices *notices, int64_t until_ns)
{
    struct ear *due = NULL;
    for (size_t i = 0; i < notices->ear_count; i++)
        ring_load(&notices->ears[i].ring);
    for (size_t i = notices->ear_count; i-- > 0;) {
        struct ear *ear = &notices->ears[i];
        if (ear->ring.head == ear->ring.position)
            continue;
        /* The kernel reports a loss only with the next record, which may be long in coming. */
        notices->has_lost |= ring_free_bytes(&ear->ring) < LONGEST_RECORD_BYTES;
        ear_look_ahead(notices, ear, until_ns);
        ear->next_due = due;
        due = ear;
    }
    return due;
}

int64_t notices_drain(struct notices *notices, notice_fn *deliver, void *context)
{
    int64_t until_ns = clock_monotonic_ns();
    struct ear *due = ears_load(notices, until_ns);
    for (struct ear *ear; (ear = ear_earliest(due, until_ns));) {
        const struct perf_event_header *record = ring_peek(&ear->ring, notices->scratch);
        struct notice notice = notice_decode(record, &notices->tracepoints);
        notice.time_ns = ear->next_ns;
        deliver(&notice, context);
        ring_advance(&ear->ring, record);
        ring_release(&ear->ring);
        ear_look_ahead(notices, ear, until_ns);
    }
    if (notices->has_lost)
        deliver(&(struct notice){.kind = NOTICE_LOSS, .time_ns = until_ns}, context);
    notices->has_lost = false;
    return until_ns;
}
