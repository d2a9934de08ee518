#include "bench/replay/perfgauge.h"

#include <malloc.h>
#include <poll.h>
#include <stdio.h>

#include "agent/state.h"
#include "base/text.h"
#include "bench/replay/identities.h"
#include "bench/replay/kernel.h"
#include "bench/replay/meter.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/socket.h"
#include "profiler/engine.h"
#include "profiler/sampler.h"

enum {
    HARDWARE_EVENTS = 4,
};

#define STEP_NS NS_PER_MS
#define TIMERS_NS (20 * NS_PER_MS) /* between looks at the loop's timers */
#define VISIT_NS (2 * NS_PER_SEC)
#define VISIT_SLACK_NS (700 * NS_PER_MS)

static struct {
    struct agent agent;
    struct cpu_set cpus;
    struct store *store;
    int64_t tick_ns, timers_ns, close_ns; /* when each is due */

    struct sampler *sampler;
    struct engine *engine;
    struct asker asker;
    int owners_fd;
    int64_t visit_ns;
    int64_t slept_at_ns; /* of the profiler's CPU time */
    uint64_t dropped, unwatched;
    int64_t peak_bytes;
} own;

int64_t perfgauge_heap_bytes(void)
{
    CLEANUP(buffer_deinit) struct buffer status = {0};
    file_read("/proc/self/status", 1 << 16, &status);
    const char *line = strstr(buffer_text(&status), "RssAnon:");
    return line ? 1024 * strtoll(line + strlen("RssAnon:"), NULL, 10) : 0;
}

static void peak_note(void)
{
    enum payer payer = meter_switch(PAYER_SIMULATION);
    int64_t bytes = perfgauge_heap_bytes();
    own.peak_bytes = MAX(own.peak_bytes, bytes);
    meter_switch(payer);
}

int64_t perfgauge_peak_bytes(void)
{
    return own.peak_bytes;
}

static void agent_close_window(void)
{
    struct agent *agent = &own.agent;
    struct window *window = agent->closing = window_create(agent->setup->catalogue);
    if (!window)
        abort();
    jobs_settle(agent->jobs);
    int64_t end_ns = clock_monotonic_ns();
    window->seconds = (double)(end_ns - agent->opened_ns) / NS_PER_SEC;
    window->start = (int64_t)clock_epoch_of(agent->opened_ns);
    struct counts counts = {.cpu_seconds = value_exact(window->seconds * cpu_set_count(&own.cpus))};
    for (size_t i = 0; i < agent->setup->plan->event_count; i++)
        counts.events[i] = value_exact(counts.cpu_seconds.number * NS_PER_SEC / COUNT_EVERY_NS);
    counters_derive(agent->setup->plan, counts.events, counts.cpu_seconds, window);
    accounting_fill(agent, &counts, end_ns, window);
    jobs_start_window(agent->jobs, end_ns);
    agent->opened_ns = end_ns;
    own.close_ns += agent->config->interval_ns;
}

static void agent_take_turn(void)
{
    int64_t now_ns = clock_monotonic_ns();
    if (!kernel_has_woken(READER_AGENT) && now_ns < MIN(own.timers_ns, own.tick_ns))
        return;
    own.timers_ns = now_ns + TIMERS_NS;
    meter_switch(PAYER_JOBS);
    event_base_loop(own.agent.loop, EVLOOP_ONCE | EVLOOP_NONBLOCK);
    identities_deliver();
    if (now_ns >= own.close_ns) {
        meter_switch(PAYER_WINDOW);
        agent_close_window();
        meter_switch(PAYER_JOBS);
    }
    if (now_ns >= own.tick_ns) {
        own.tick_ns += NS_PER_SEC;
        jobs_tick(own.agent.jobs, &own.cpus);
    }
    meter_switch(PAYER_SIMULATION);
    kernel_note_polled(READER_AGENT);
}

WRAP(void, clock_sleep, int64_t duration_ns)
{
    real_clock_sleep(own.sampler ? 1 : duration_ns);
    if (!own.sampler)
        return;
    enum payer payer = meter_switch(PAYER_SIMULATION);
    traffic_advance(duration_ns);
    meter_switch(payer);
}

/* The rings have also filled for as long as the profiler has worked since it last slept. */
WRAP(int, ppoll, struct pollfd *fds, nfds_t count, const struct timespec *timeout,
     const sigset_t *mask)
{
    real_ppoll(fds, count, &(struct timespec){0, 1}, mask);
    meter_switch(PAYER_SIMULATION);
    int64_t now_ns = clock_monotonic_ns();
    int64_t busy_until_ns = now_ns + meter_spent_ns(PAYER_PROFILER) - own.slept_at_ns;
    int64_t deadline_ns = now_ns + timeout->tv_sec * NS_PER_SEC + timeout->tv_nsec;
    own.slept_at_ns = meter_spent_ns(PAYER_PROFILER);
    bool watches_rings = count > 1;
    bool has_waited = false;
    for (; !own.agent.closing; now_ns = clock_monotonic_ns(), has_waited = true) {
        bool is_woken =
            now_ns >= deadline_ns || (watches_rings && kernel_has_woken(READER_PROFILER));
        if (is_woken && now_ns >= busy_until_ns)
            break;
        traffic_advance(STEP_NS);
        agent_take_turn();
    }
    meter_switch(PAYER_PROFILER);
    int ready = has_waited ? real_ppoll(fds, count, &(struct timespec){0}, mask) : 0;
    meter_switch(PAYER_SIMULATION);
    if (watches_rings)
        kernel_note_polled(READER_PROFILER);
    meter_switch(PAYER_PROFILER);
    return ready;
}

WRAP(int, __ppoll_chk, struct pollfd *fds, nfds_t count, const struct timespec *timeout,
     const sigset_t *mask, size_t size UNUSED)
{
    return fake_ppoll(fds, count, timeout, mask);
}

static void on_catch_up(void *jobs)
{
    jobs_catch_up(jobs);
}

static uint64_t run_at(pid_t pid, uint64_t cgroup_id, int64_t time_ns, void *jobs)
{
    return jobs_run_at(jobs, pid, cgroup_id, time_ns);
}

/* The profiler waits for its answer. */
WRAP(void, socket_wait, struct socket_wait wait UNUSED, int64_t limit_ns UNUSED)
{
    meter_switch(PAYER_JOBS);
    owners_answer(own.owners_fd, &(struct owners){on_catch_up, run_at, own.agent.jobs});
    meter_switch(PAYER_PROFILER);
}

static void ask_agent(const struct origin *origins, size_t count, uint64_t *runs, void *asker)
{
    owners_ask(asker, origins, count, runs, NS_PER_SEC);
}

static void profiler_drain(int64_t until_ns, bool is_visit)
{
    if (is_visit) {
        sampler_check_cpus(own.sampler);
        own.visit_ns = until_ns + VISIT_NS;
    }
    sampler_drain(own.sampler, until_ns, engine_consume, own.engine);
    engine_let_go(own.engine);
}

static int profiler_run_window(struct buffer *answer, struct engine_window *cut)
{
    for (sampler_wait(own.sampler, -1, own.visit_ns); !own.agent.closing;
         sampler_wait(own.sampler, -1, own.visit_ns)) {
        int64_t now_ns = clock_monotonic_ns();
        bool is_visit = now_ns >= own.visit_ns - VISIT_SLACK_NS;
        profiler_drain(now_ns, is_visit);
        sampler_fit_copies(&own.sampler, false, engine_fit_copies(own.engine, now_ns),
                           engine_consume, own.engine);
        if (is_visit)
            engine_catch_up(own.engine, now_ns);
    }
    int64_t end_ns = own.agent.opened_ns;
    sampler_take_coverage(own.sampler);
    profiler_drain(end_ns, true);
    int status = engine_cut(own.engine, end_ns, end_ns + 5 * NS_PER_SEC, cut);
    if (status == 0)
        status = message_write(json_object(), cut->profile, answer);
    peak_note();
    profile_destroy(TAKE(cut->profile));
    malloc_trim(0);
    return status;
}

static int agent_publish(struct buffer *answer, struct error *err)
{
    struct agent *agent = &own.agent;
    struct window *window = TAKE(agent->closing);
    CLEANUP(message_deinit) struct message message = {0};
    int status = message_read(answer, &message, err);
    buffer_deinit(answer);
    window->profile = TAKE(message.profile);
    hot_charge(window, &agent->config->hot);
    hot_fill(window, agent->config->top, value_make(VALUE_ESTIMATED, 0, 1));
    slots_fill(&agent->slots, window);
    alerting_observe(agent->alerting, window, false);
    peak_note();
    window_release(agent->last);
    agent->last = window;
    meter_switch(PAYER_HISTORY);
    if (status == 0)
        status = store_append(own.store, window, err);
    peak_note();
    malloc_trim(0);
    return status;
}

int perfgauge_run_window(struct outcome *out, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer answer = {0};
    struct engine_window cut = {0};
    meter_switch(PAYER_PROFILER);
    int status = profiler_run_window(&answer, &cut);
    meter_switch(PAYER_WINDOW);
    status = status < 0 ? error_no_memory(err) : agent_publish(&answer, err);
    meter_switch(PAYER_SIMULATION);
    uint64_t dropped = jobs_dropped(own.agent.jobs) + store_measure(own.store).dropped;
    uint64_t unwatched = alerting_dropped(own.agent.alerting);
    *out = (struct outcome){own.agent.last, cut.dropped + dropped - own.dropped,
                            unwatched - own.unwatched};
    own.dropped = dropped;
    own.unwatched = unwatched;
    return status;
}

int perfgauge_recall(struct message *out, struct error *err)
{
    json_int_t from = own.agent.last->start + 1;
    CLEANUP(json_decref)
    json_t *request = json_pack("{ss sI sI sb}", "request", "span", "from", from, "to", from + 1,
                                "profile", true);
    struct question question = {request, .viewer.is_trusted = true};
    return store_answer(own.store, &question, out, err);
}

static bool is_software(const struct event *event)
{
    return event->part_count > 0 && event->parts[0].pmu->kind == PMU_SOFTWARE;
}

/* As on a node with a PMU, a second group is read at every switch. */
static int hardware_open(const struct plan *plan, int cpu)
{
    struct group_notice notice = {.cpu = cpu};
    for (size_t i = 0; i < plan->event_count && notice.size < HARDWARE_EVENTS; i++) {
        notice.events[notice.size] = (int)i;
        notice.scales[notice.size] = 1;
        notice.size += !is_software(&plan->events[i].event);
    }
    struct counter_group group;
    const struct perf_code codes[HARDWARE_EVENTS] = {0};
    int status = counter_group_open(&group, codes, notice.size, cpu);
    notice.leader_fd = group.fds[0];
    const struct group_watcher *watcher = jobs_watcher(own.agent.jobs);
    if (status == 0)
        watcher->on_open(&notice, watcher->context);
    return status;
}

static int jobs_start(const struct setup *setup, struct error *err)
{
    struct software_event software[GROUP_MAX_MEMBERS];
    struct jobs_setup request = {
        setup->layouts,       &setup->node->mounts, .event_count = setup->plan->event_count,
        .software = software, .cpus = &own.cpus,    .spare_descriptors = INT32_MAX};
    for (size_t i = 0; i < setup->plan->event_count; i++)
        if (is_software(&setup->plan->events[i].event))
            software[request.software_count++] =
                (struct software_event){(int)i, setup->plan->events[i].event.parts[0].code};
    int status = jobs_create(own.agent.loop, &request, &own.agent.jobs, err);
    cpu_set_for_each(cpu, &own.cpus)
        if (status == 0 && (status = hardware_open(setup->plan, cpu)) < 0)
            perf_explain(status, err);
    return status;
}

static int profiler_start(struct profiler_options options, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) < 0)
        return error_errno(err, last_errno(), "cannot make a channel");
    own.asker.fd = ends[0];
    own.owners_fd = ends[1];
    if (!(own.engine = engine_create(options.procfs)))
        return error_no_memory(err);
    struct sampled_event event = {.is_time = true};
    TEXT_COPY(event.name, options.event);
    engine_set_event(own.engine, &event);
    engine_set_asker(own.engine, ask_agent, &own.asker);
    engine_scan_only(own.engine, NULL, 0, err);
    options.targets[0].cpus = own.cpus;
    options.excluded = (struct cpu_set){0};
    return sampler_create(&options, &own.sampler, err);
}

int perfgauge_start(const struct setup *setup, struct node_size size, const char *folder,
                    struct error *err)
{
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, 128 << 10);
    for (int cpu = 0; cpu < size.cpus; cpu++)
        cpu_set_add(&own.cpus, cpu);
    struct agent *agent = &own.agent;
    *agent = (struct agent){.setup = setup,
                            .config = setup->config,
                            .loop = event_base_new(),
                            .slots.options = &setup->config->jobs};
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/" STORE_FILE_NAME, folder);
    struct store_options store = {path, .max_bytes = setup->config->history.max_bytes};
    int status = agent->loop ? store_open(&store, &own.store, err) : error_no_memory(err);
    if (status == 0)
        status = alerting_create(agent->loop, setup, &agent->alerting, err);
    if (status == 0)
        status = profiler_start(setup->profiler, err);
    if (status == 0)
        status = jobs_start(setup, err);
    if (status < 0)
        return status;
    own.tick_ns = own.visit_ns = agent->opened_ns = clock_monotonic_ns();
    own.close_ns = agent->opened_ns + setup->config->interval_ns;
    jobs_start_window(agent->jobs, agent->opened_ns);
    return 0;
}
