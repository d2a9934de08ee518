#include "profiler/sampler.h"

#include <inttypes.h>
#include <poll.h>
#include <time.h>

#include "host/build_ids.h"
#include "host/clock.h"
#include "host/file.h"
#include "profiler/cpu_event.h"
#include "profiler/followers.h"

enum {
    FLOOD_BYTES_PER_SEC = 512 << 10, /* the records of 500 execs a second */
    USUAL_RING_BYTES = FLOOD_BYTES_PER_SEC / 2,
    SMALLEST_RING_BYTES = 16 << 10,
    LARGE_RING_FROM_HZ = 500,
    FEWEST_SAMPLES_IN_RING = 3,
    RECORDING_RING_BYTES = 16 << 20,
    RECORDING_ALL_RINGS_BYTES = 512 << 20,
};

#define REFIT_PAUSE_NS (30 * NS_PER_SEC)

struct sampler {
    struct profiler_options options;
    struct sampler_scope scope;
    struct followers followers; /* with a pid, the CPUs' own events only hold the rings */
    bool is_partial;
    enum features best_features;
    uint64_t usual_copy_bytes; /* the options have the size that is in force */
    int64_t refit_ns;          /* after a change of size was refused */
    size_t ring_bytes;
    struct cpu_event *events[CPU_LIMIT]; /* by CPU; one that went offline keeps its last */
    struct lane *lanes[CPU_LIMIT];       /* of the events that are open, in any order */
    struct pollfd watched[CPU_LIMIT + 1];
    size_t open_count;
    int cpu_end;
    int64_t drained_ns;
    int64_t nap_until_ns; /* till then the rings are not watched */
    int64_t gap_until_ns; /* 0, or the end of a gap that is yet to be reported */
    int64_t checked_ns;
    double wanted_ns;
    double sampled_ns;
    uint64_t scratch[RING_MAX_RECORD_BYTES / 8];
};

static const struct perf_code *code_for(const struct sampler *sampler, int cpu)
{
    for (size_t i = 0; i < sampler->options.target_count; i++)
        if (cpu_set_has(&sampler->options.targets[i].cpus, cpu))
            return &sampler->options.targets[i].code;
    return NULL;
}

static int cpu_open(struct sampler *sampler, int cpu, const struct perf_code *code)
{
    struct cpu_event_order order = {&sampler->options,       code,
                                    sampler->ring_bytes,     sampler->best_features,
                                    sampler->scope.pid != 0, cpu};
    int status = cpu_event_create(&order, &sampler->events[cpu]);
    if (status == 0)
        sampler->cpu_end = MAX(sampler->cpu_end, cpu + 1);
    return status;
}

/* Where the event is refused, the CPU is still watched. The refusal is returned all the same. */
static int cpu_open_or_watch(struct sampler *sampler, int cpu)
{
    const struct perf_code *code = code_for(sampler, cpu);
    int status = cpu_open(sampler, cpu, code);
    if (status < 0 && status != -ENOBUFS && code)
        cpu_open(sampler, cpu, NULL);
    return status;
}

static void list_open_events(struct sampler *sampler)
{
    sampler->open_count = 0;
    for (int cpu = 0; cpu < sampler->cpu_end; cpu++) {
        struct cpu_event *event = sampler->events[cpu];
        if (!event)
            continue;
        sampler->watched[sampler->open_count] = (struct pollfd){.fd = event->fd, .events = POLLIN};
        sampler->lanes[sampler->open_count++] = &event->lane;
    }
}

static void close_all(struct sampler *sampler)
{
    for (int cpu = 0; cpu < sampler->cpu_end; cpu++)
        cpu_event_destroy(TAKE(sampler->events[cpu]));
}

static int open_all(struct sampler *sampler, const struct cpu_set *online)
{
    int refusal = -ENODEV;
    cpu_set_for_each(cpu, online) {
        int status = cpu_open_or_watch(sampler, cpu);
        if (status == -ENOBUFS || status == -EMFILE)
            return status;
        if (status < 0)
            refusal = status;
    }
    return sampler_describe(sampler).cpus > 0 ? 0 : refusal;
}

static int follow_thread(pid_t tid, void *context)
{
    struct sampler *sampler = context;
    int status = 0;
    for (int cpu = 0; cpu < sampler->cpu_end && status == 0; cpu++) {
        const struct cpu_event *event = sampler->events[cpu];
        if (!event)
            continue;
        struct perf_event_attr attr = event->attr;
        attr.disabled = attr.enable_on_exec = sampler->scope.awaits_exec;
        status = followers_add(&sampler->followers, attr, tid, cpu, event->fd);
    }
    return status;
}

/* A thread that a followed one has started has inherited its events, and left a record of that. */
static bool has_inherited(pid_t tid, void *context)
{
    struct sampler *sampler = context;
    for (size_t i = 0; i < sampler->open_count; i++) {
        struct ring ahead = sampler->lanes[i]->ring;
        ring_load(&ahead);
        for (const struct perf_event_header *header; (header = ring_peek(&ahead, sampler->scratch));
             ring_advance(&ahead, header))
            if (header->type == PERF_RECORD_FORK &&
                record_decode(header, &sampler->lanes[i]->format).tid == tid)
                return true;
    }
    return false;
}

static int explain(const struct sampler *sampler, int status, struct error *err)
{
    const struct profiler_options *options = &sampler->options;
    int64_t limit_hz = INT64_MAX;
    file_read_integer(&limit_hz, "/proc/sys/kernel/perf_event_max_sample_rate");
    if (status == -ENOBUFS)
        error_format(err, 0,
                     "even the smallest rings are over the limit on locked memory; grant "
                     "CAP_IPC_LOCK, or raise kernel.perf_event_mlock_kb or ulimit -l");
    else if (status == -EINVAL && !options->period && options->frequency_hz > (uint64_t)limit_hz)
        error_format(err, 0,
                     "the frequency is over kernel.perf_event_max_sample_rate; lower it to %" PRId64
                     " or less",
                     limit_hz);
    else if (status == -ENOENT || status == -EOPNOTSUPP)
        error_format(err, 0, "no PMU of this node can sample it; %s works everywhere",
                     sampler->scope.wants_large_rings ? "--event cpu-clock"
                                                      : "profile { event = \"cpu-clock\" }");
    else if (sampler->scope.pid)
        followers_explain(status, sampler->scope.pid, err);
    else
        perf_explain(status, err);
    return error_wrap(err, status, "cannot sample %s", options->event);
}

static int cpus_to_watch(const struct profiler_options *options, struct cpu_set *out,
                         struct error *err)
{
    int status = cpus_online("/sys", out, err);
    if (status == 0)
        cpu_set_subtract(out, &options->excluded);
    return status;
}

/* A config for a whole cluster may exclude CPUs that this node can never have. */
static bool excludes_any_cpu(const struct profiler_options *options)
{
    struct cpu_set possible;
    if (cpu_set_read("/sys/devices/system/cpu/possible", &possible, NULL) < 0)
        cpu_set_fill(&possible);
    cpu_set_intersect(&possible, &options->excluded);
    return cpu_set_count(&possible) > 0;
}

static enum features features_wanted(bool is_partial)
{
    /* Partial records are checked against /proc, which shows no build ids and no BPF programs. */
    if (is_partial)
        return FEATURES_BASIC;
    return build_ids_are_harmless() ? FEATURES_BUILD_IDS : FEATURES_KERNEL_SYMBOLS;
}

/* A second's samples, as the reader may be that long over a large file. */
static size_t large_ring_bytes(const struct profiler_options *options, int cpu_count)
{
    size_t bytes = RECORDING_RING_BYTES;
    uint64_t second_bytes = options->period ? bytes : options->frequency_hz * options->stack_bytes;
    while (bytes > PROFILER_LARGE_RING_BYTES &&
           (bytes / 2 >= second_bytes || bytes * (size_t)cpu_count > RECORDING_ALL_RINGS_BYTES))
        bytes /= 2;
    return bytes;
}

static size_t usual_ring_bytes(const struct profiler_options *options)
{
    bool is_fast = options->period || options->frequency_hz >= LARGE_RING_FROM_HZ;
    return is_fast || options->stack_bytes ? PROFILER_LARGE_RING_BYTES : USUAL_RING_BYTES;
}

static bool can_halve_rings(const struct sampler *sampler)
{
    size_t smallest_bytes = (size_t)MAX(SMALLEST_RING_BYTES, sysconf(_SC_PAGESIZE));
    return sampler->ring_bytes / 2 >=
           MAX(smallest_bytes, FEWEST_SAMPLES_IN_RING * sampler->options.stack_bytes);
}

int sampler_create(const struct profiler_options *options, struct sampler **out, struct error *err)
{
    return sampler_create_for(options, (struct sampler_scope){0}, out, err);
}

int sampler_create_for(const struct profiler_options *options, struct sampler_scope scope,
                       struct sampler **out, struct error *err)
{
    struct cpu_set online;
    int status = cpus_to_watch(options, &online, err);
    if (status < 0)
        return status;
    CLEANUP(sampler_destroy) struct sampler *sampler = calloc(1, sizeof *sampler);
    if (!sampler)
        return error_no_memory(err);
    sampler->options = *options;
    sampler->usual_copy_bytes = options->stack_bytes;
    sampler->scope = scope;
    sampler->is_partial = excludes_any_cpu(options);
    sampler->best_features = features_wanted(sampler->is_partial);
    sampler->ring_bytes = scope.wants_large_rings
                              ? large_ring_bytes(options, cpu_set_count(&online))
                              : usual_ring_bytes(options);
    while ((status = open_all(sampler, &online)) == -ENOBUFS && can_halve_rings(sampler)) {
        close_all(sampler);
        sampler->ring_bytes /= 2;
    }
    list_open_events(sampler);
    if (status == 0 && scope.pid)
        status = follow_threads(scope.pid, true,
                                (struct following){follow_thread, has_inherited, sampler});
    if (status < 0)
        return explain(sampler, status, err);
    sampler->checked_ns = clock_monotonic_ns();
    *out = TAKE(sampler);
    return 0;
}

void sampler_destroy(struct sampler *sampler)
{
    if (!sampler)
        return;
    followers_deinit(&sampler->followers);
    close_all(sampler);
    free(sampler);
}

void sampler_wait(struct sampler *sampler, int other_fd, int64_t deadline_ns)
{
    sampler->watched[sampler->open_count] = (struct pollfd){.fd = other_fd, .events = POLLIN};
    int64_t now_ns = clock_monotonic_ns();
    bool naps = now_ns < sampler->nap_until_ns;
    size_t first = naps ? sampler->open_count : 0;
    /* Not in whole milliseconds, which would tie wall-clock ticks to a program's own timers. */
    int64_t left_ns =
        MAX((naps ? MIN(deadline_ns, sampler->nap_until_ns) : deadline_ns) - now_ns, 0);
    ppoll(sampler->watched + first, sampler->open_count + 1 - first,
          &(struct timespec){left_ns / NS_PER_SEC, left_ns % NS_PER_SEC}, NULL);
}

static void cpus_check(struct sampler *sampler, bool trusts_news)
{
    struct cpu_set online;
    if (sampler->scope.pid || cpus_to_watch(&sampler->options, &online, NULL) < 0)
        return;
    int64_t now_ns = clock_monotonic_ns();
    cpu_set_for_each(cpu, &online) {
        if (code_for(sampler, cpu))
            sampler->wanted_ns += (double)(now_ns - sampler->checked_ns);
        struct cpu_event *event = sampler->events[cpu];
        if (event && trusts_news && cpu_event_has_news(event))
            continue;
        if (event && cpu_event_check(event, &sampler->sampled_ns))
            continue;
        cpu_event_destroy(TAKE(sampler->events[cpu]));
        cpu_open_or_watch(sampler, cpu);
        sampler->gap_until_ns = clock_monotonic_ns();
    }
    for (int cpu = 0; cpu < sampler->cpu_end; cpu++)
        if (sampler->events[cpu] && !cpu_set_has(&online, cpu))
            sampler->events[cpu]->was_offline = true;
    sampler->checked_ns = now_ns;
    if (sampler->gap_until_ns)
        list_open_events(sampler);
}

void sampler_check_cpus(struct sampler *sampler)
{
    cpus_check(sampler, true);
}

/*
 * Each ring wakes us after so many bytes, whether or not they have been read meanwhile, and a
 * wake-up costs as much as many samples. So while samples alone fill the rings at their known pace,
 * one timer does for all of them. A flood of other records that begins meanwhile still fits.
 */
static int64_t nap_length_ns(const struct sampler *sampler, int64_t since_ns)
{
    const struct profiler_options *options = &sampler->options;
    double bytes_per_ns = (double)(options->frequency_hz * options->stack_bytes) / NS_PER_SEC;
    if (options->period || bytes_per_ns <= 0)
        return 0;
    double nap_ns = (double)sampler->ring_bytes * 7 / 8 /
                    (bytes_per_ns + (double)FLOOD_BYTES_PER_SEC / NS_PER_SEC);
    size_t free_bytes = sampler->ring_bytes;
    for (size_t i = 0; i < sampler->open_count; i++)
        free_bytes = MIN(free_bytes, ring_free_bytes(&sampler->lanes[i]->ring));
    double bytes = (double)(sampler->ring_bytes - free_bytes);
    double expected_bytes = bytes_per_ns * (double)since_ns;
    bool is_on_pace = bytes > expected_bytes / 2 &&
                      bytes < expected_bytes * 9 / 8 + 2 * (double)options->stack_bytes;
    /* Else the rings' own wake-ups, each at half, come less often than the timer would. */
    bool is_worth_it =
        nap_ns * bytes_per_ns * (double)sampler->open_count >= (double)sampler->ring_bytes / 2;
    return is_on_pace && is_worth_it ? (int64_t)nap_ns : 0;
}

void sampler_drain(struct sampler *sampler, int64_t until_ns, record_fn *deliver, void *context)
{
    if (sampler->gap_until_ns)
        deliver(&(struct record){.kind = RECORD_GAP, .lost.until_ns = sampler->gap_until_ns},
                context);
    sampler->gap_until_ns = 0;
    int64_t now_ns = clock_monotonic_ns();
    sampler->nap_until_ns = now_ns + nap_length_ns(sampler, now_ns - sampler->drained_ns);
    sampler->drained_ns = now_ns;
    stream_drain(sampler->lanes, sampler->open_count, until_ns, sampler->scratch, deliver, context);
}

static void discard(const struct record *record UNUSED, void *context UNUSED)
{
}

/* Fails, and changes nothing, unless the new rings have `least_ring_bytes`. */
static bool sampler_replace(struct sampler **sampler, const struct profiler_options *options,
                            size_t least_ring_bytes, record_fn *deliver, void *context)
{
    struct sampler *old = *sampler;
    struct sampler *next = NULL;
    struct error err;
    if (sampler_create_for(options, old->scope, &next, &err) < 0 ||
        next->ring_bytes < least_ring_bytes) {
        sampler_destroy(next);
        return false;
    }
    int64_t now_ns = clock_monotonic_ns();
    cpus_check(old, false);
    sampler_drain(old, now_ns, deliver, context);
    sampler_drain(next, now_ns, discard, NULL);
    next->usual_copy_bytes = old->usual_copy_bytes;
    next->wanted_ns = old->wanted_ns;
    next->sampled_ns = old->sampled_ns;
    sampler_destroy(old);
    *sampler = next;
    return true;
}

void sampler_fit_copies(struct sampler **sampler, bool for_java, uint64_t most_bytes,
                        record_fn *deliver, void *context)
{
    struct sampler *old = *sampler;
    uint64_t java_bytes = old->options.java_stack_bytes;
    uint64_t bytes = MIN(for_java ? java_bytes : old->usual_copy_bytes, most_bytes);
    if (!java_bytes || bytes == old->options.stack_bytes || old->scope.pid ||
        clock_monotonic_ns() < old->refit_ns)
        return;
    struct profiler_options options = old->options;
    options.stack_bytes = bytes;
    if (!sampler_replace(sampler, &options, old->ring_bytes, deliver, context))
        old->refit_ns = clock_monotonic_ns() + REFIT_PAUSE_NS;
}

/* New events, because a clock whose period is set anew goes on giving its samples the old one. */
bool sampler_set_rate(struct sampler **sampler, const struct profiler_options *rate,
                      record_fn *deliver, void *context)
{
    struct profiler_options options = (*sampler)->options;
    if (options.frequency_hz == rate->frequency_hz && options.period == rate->period)
        return true;
    options.frequency_hz = rate->frequency_hz;
    options.period = rate->period;
    size_t least_ring_bytes = MIN((*sampler)->ring_bytes, usual_ring_bytes(&options));
    return sampler_replace(sampler, &options, least_ring_bytes, deliver, context);
}

double sampler_take_coverage(struct sampler *sampler)
{
    cpus_check(sampler, false);
    double coverage = sampler->wanted_ns > 0 ? sampler->sampled_ns / sampler->wanted_ns : 0;
    sampler->wanted_ns = sampler->sampled_ns = 0;
    /* Each CPU is read a moment after the clock, so a full window comes out just beside 1. */
    return coverage > 0.99 ? 1 : coverage;
}

struct sampler_facts sampler_describe(const struct sampler *sampler)
{
    struct sampler_facts facts = {.ring_bytes = sampler->ring_bytes,
                                  .copy_bytes = sampler->options.stack_bytes,
                                  .is_partial = sampler->is_partial};
    for (int cpu = 0; cpu < sampler->cpu_end; cpu++) {
        const struct cpu_event *event = sampler->events[cpu];
        if (event && event->is_sampling) {
            facts.cpus++;
            facts.has_build_ids = event->lane.format.has_build_ids;
        }
    }
    return facts;
}
