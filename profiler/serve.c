#include "profiler/serve.h"

#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/privileges.h"
#include "host/process.h"
#include "host/sandbox.h"
#include "host/stream.h"
#include "model/message.h"
#include "model/thread_state.h"
#include "profiler/engine.h"
#include "profiler/protocol.h"
#include "profiler/sampler.h"
#include "profiler/wall/wall.h"

/* How long a new file may go unread. Once its process has ended, only its path leads to it. */
#define VISIT_INTERVAL_NS (2 * NS_PER_SEC)
/* A visit that is due this soon is made with a drain, and spared a wake-up of its own. */
#define VISIT_SLACK_NS (700 * NS_PER_MS)
/* The agent may be stopped for any time; it is the end of the channel that tells us it has gone. */
#define SEND_PATIENCE_NS (3600 * NS_PER_SEC)
/* The rings fill meanwhile, and the agent has only so much patience for a cut. */
#define OWNERS_PATIENCE_NS (250 * NS_PER_MS)

enum {
    WALL_CACHE_BYTES = 4 << 20
};

struct server {
    int channel_fd;
    struct asker asker;
    bool wants_owners;
    bool is_filtered;
    struct buffer input;
    struct engine *engine;
    struct sampler *sampler; /* NULL while we do not sample */
    struct wall *wall;       /* NULL unless the samples go through it, for a wall-clock profile */
    uint64_t wall_dropped;   /* what it had dropped by the last cut */
    int64_t visit_due_ns;
    int64_t accounted_ns; /* the sums below reach this far */
    int64_t sampled_ns;
    double covered_ns;
};

static void server_deinit_at_exit(struct server *server)
{
    wall_destroy(server->wall);
    sampler_destroy(server->sampler);
    engine_destroy(server->engine);
    buffer_deinit(&server->input);
}

static int reply(const struct server *server, json_t *body, const struct profile *profile)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    int status = message_write(body, profile, &bytes);
    if (status < 0)
        return status;
    return stream_send(server->channel_fd, bytes.data, bytes.size,
                       clock_monotonic_ns() + SEND_PATIENCE_NS);
}

static int reply_failure(const struct server *server, int status, const struct error *cause)
{
    enum value_state state = VALUE_UNSUPPORTED;
    if (perf_is_denied(status) || status == -ENOBUFS)
        state = VALUE_DENIED;
    else if (status == -EMFILE || status == -ENFILE || status == -ENOMEM || status == -EBUSY)
        state = VALUE_UNAVAILABLE;
    return reply(server,
                 json_pack("{ss ss so}", "type", "state", "failure", value_state_name(state),
                           "reason", json_from_text(cause->message)),
                 NULL);
}

static void on_record(const struct record *record, void *context)
{
    const struct server *server = context;
    struct wall *wall = server->wall;
    if (wall && record->kind == RECORD_FORK && wall_has_process(wall, record->parent_pid))
        wall_add_process(wall, record->pid);
    if (!wall || record->kind != RECORD_SAMPLE)
        engine_consume(record, server->engine);
    else if (wall_has_process(wall, record->pid))
        wall_take_cpu_sample(wall, record);
}

static void drain(struct server *server, int64_t until_ns)
{
    sampler_drain(server->sampler, until_ns, on_record, server);
    engine_let_go(server->engine);
}

static void on_wall_sample(const struct record *record, void *context)
{
    const struct server *server = context;
    engine_consume(record, server->engine);
}

static void on_wall_catch_up(int64_t until_ns, void *server)
{
    drain(server, until_ns);
}

static int wall_start(struct server *server, const struct profiler_options *options,
                      struct error *err)
{
    struct wall_options wiring = {
        .frequency_hz = options->frequency_hz,
        .threads_per_tick = options->threads_per_tick,
        .stack_bytes = MAX(options->stack_bytes, options->java_stack_bytes),
        .cache_bytes = WALL_CACHE_BYTES,
        .cpu_samples = WALL_CPU_TIME,
        .deliver = on_wall_sample,
        .catch_up = on_wall_catch_up,
        .context = server,
    };
    server->wall_dropped = 0;
    return wall_create(&wiring, &server->wall, err);
}

static int handle_follow(const struct server *server, const json_t *request)
{
    const json_t *list = json_object_get(request, "pids");
    CLEANUP(free) pid_t *pids = calloc(json_array_size(list) + 1, sizeof *pids);
    if (!pids)
        return -ENOMEM;
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        pids[count] = (pid_t)json_integer_value(json_array_get(list, i));
        count += pids[count] != getpid(); /* the agent's own service may be chosen */
    }
    if (server->wall)
        wall_set_processes(server->wall, pids, count);
    return 0;
}

/* Takes in the records up to `end_ns`, and adds the time until then to the window. */
static void sample_until(struct server *server, int64_t end_ns)
{
    if (!server->sampler)
        return;
    double coverage = sampler_take_coverage(server->sampler);
    drain(server, end_ns);
    int64_t length_ns = MAX(end_ns - server->accounted_ns, 0);
    server->accounted_ns += length_ns;
    server->sampled_ns += length_ns;
    server->covered_ns += (double)length_ns * coverage;
    server->visit_due_ns = clock_monotonic_ns() + VISIT_INTERVAL_NS;
}

static void sampling_stop(struct server *server)
{
    sample_until(server, clock_monotonic_ns());
    sampler_destroy(TAKE(server->sampler));
    wall_destroy(TAKE(server->wall));
}

static int handle_pause(struct server *server)
{
    sampling_stop(server);
    int status = reply(server, json_pack("{ss}", "type", "paused"), NULL);
    /* By the next cut, the agent may have forgotten the processes. */
    if (server->engine)
        engine_attribute(server->engine);
    return status;
}

static void ask_agent(const struct origin *origins, size_t count, uint64_t *runs, void *asker)
{
    owners_ask(asker, origins, count, runs, OWNERS_PATIENCE_NS);
}

static void asker_connect(struct server *server)
{
    if (server->engine)
        engine_set_asker(server->engine, server->wants_owners ? ask_agent : NULL, &server->asker);
}

static int handle_owners(struct server *server, const json_t *request)
{
    server->wants_owners = json_is_true(json_object_get(request, "wanted"));
    asker_connect(server);
    return 0;
}

static int options_take(json_t *request, struct profiler_options *out, struct error *err)
{
    int status = profiler_options_from_json(json_object_get(request, "options"), out, err);
    *out = profiler_options_slowed(*out, json_get_number(request, "pace"));
    return status;
}

static int handle_start(struct server *server, json_t *request)
{
    sampling_stop(server);
    struct profiler_options options;
    struct error note;
    int status = options_take(request, &options, &note);
    /* Before the events, which would otherwise sample us reading the kernel's symbols. */
    if (status == 0 && !server->engine && !(server->engine = engine_create(options.procfs)))
        status = error_no_memory(&note);
    asker_connect(server);
    if (status == 0)
        status = sampler_create(&options, &server->sampler, &note);
    if (status < 0)
        return reply_failure(server, status, &note);
    struct sampler_facts facts = sampler_describe(server->sampler);
    struct sampled_event event = {.is_time = perf_code_is_clock(&options.targets[0].code)};
    TEXT_COPY(event.name, options.threads_per_tick ? EVENT_WALL : options.event);
    engine_set_event(server->engine, &event);
    const json_t *shunned = json_object_get(request, "shunned");
    for (size_t i = 0; i < json_array_size(shunned); i++)
        engine_shun(server->engine, (pid_t)json_integer_value(json_array_get(shunned, i)));
    engine_scan(server->engine, facts.is_partial, &note);
    server->accounted_ns = clock_monotonic_ns();
    if (options.threads_per_tick && (status = wall_start(server, &options, &note)) < 0) {
        sampler_destroy(TAKE(server->sampler));
        return reply_failure(server, status, &note);
    }
    server->visit_due_ns = server->accounted_ns + VISIT_INTERVAL_NS;
    malloc_trim(0);
    return reply(server,
                 json_pack("{ss so si sI ss sI}", "type", "state", "reason",
                           json_from_text(note.message), "cpus", facts.cpus, "ring_bytes",
                           (json_int_t)facts.ring_bytes, "seccomp",
                           server->is_filtered ? "on" : "off", "uid", (json_int_t)geteuid()),
                 NULL);
}

/* Unlike a start, this keeps what is known of the processes, and leaves no gap. */
static int handle_pace(struct server *server, json_t *request)
{
    struct profiler_options options;
    struct error err;
    if (!server->sampler || options_take(request, &options, &err) < 0)
        return 0;
    if (!sampler_set_rate(&server->sampler, &options, on_record, server)) {
        int status = handle_start(server, request);
        return status < 0 ? status : handle_follow(server, request);
    }
    if (server->wall)
        wall_set_rate(server->wall, options.frequency_hz, options.threads_per_tick);
    engine_let_go(server->engine);
    return 0;
}

static json_t *tables_to_json(const struct server *server)
{
    struct engine *engine = server->engine;
    uint64_t copy_bytes = server->sampler ? sampler_describe(server->sampler).copy_bytes : 0;
    struct engine_sizes sizes = engine ? engine_measure(engine) : (struct engine_sizes){0};
    return json_pack("{sI sI sI sI sI}", "processes", (json_int_t)sizes.processes, "binaries",
                     (json_int_t)sizes.binaries, "symbol_bytes", (json_int_t)sizes.symbol_bytes,
                     "stuck_readers", (json_int_t)sizes.stuck_readers, "copy_bytes",
                     (json_int_t)copy_bytes);
}

static json_t *looks_to_json(struct wall_counts counts)
{
    return json_pack("{sI sI sI sI sI}", "threads", (json_int_t)counts.threads, "ticks",
                     (json_int_t)counts.ticks, "taken", (json_int_t)counts.looks, "denied",
                     (json_int_t)counts.denied_looks, "hung", (json_int_t)counts.hung_looks);
}

/* Threads that found no room, and looks that got no stack. */
static uint64_t wall_take_dropped(struct server *server)
{
    struct wall_counts counts = server->wall ? wall_count(server->wall) : (struct wall_counts){0};
    uint64_t before = server->wall ? server->wall_dropped : 0;
    server->wall_dropped = counts.dropped + counts.denied_looks + counts.hung_looks;
    return server->wall_dropped - before;
}

/* Takes the window's profile. */
static int reply_window(const struct server *server, const char *type, struct engine_window window)
{
    CLEANUP(profile_destroy) struct profile *profile = window.profile;
    double coverage = server->sampled_ns ? server->covered_ns / (double)server->sampled_ns : 0;
    json_t *body =
        json_pack("{ss sI sf sI sI so}", "type", type, "sampled_ns", (json_int_t)server->sampled_ns,
                  "coverage", coverage, "lost_samples", (json_int_t)window.lost_samples, "dropped",
                  (json_int_t)window.dropped, "tables", tables_to_json(server));
    if (server->sampler)
        json_object_set_new(body, "cpus", json_integer(sampler_describe(server->sampler).cpus));
    if (server->wall)
        json_object_set_new(body, "looks", looks_to_json(wall_count(server->wall)));
    return reply(server, body, profile);
}

static int handle_peek(struct server *server, const json_t *request)
{
    int64_t end_ns = MIN(protocol_integer(request, "end_ns"), clock_monotonic_ns());
    sample_until(server, end_ns);
    struct engine_window window = {0};
    int status = server->engine ? engine_peek(server->engine, end_ns, &window) : 0;
    return status < 0 ? status : reply_window(server, "peek", window);
}

static int handle_cut(struct server *server, const json_t *request)
{
    int64_t end_ns = MIN(protocol_integer(request, "end_ns"), clock_monotonic_ns());
    sample_until(server, end_ns);
    struct engine_window window = {0};
    int64_t deadline_ns = protocol_integer(request, "deadline_ns");
    int status = server->engine ? engine_cut(server->engine, end_ns, deadline_ns, &window) : 0;
    window.dropped += wall_take_dropped(server);
    if (status == 0)
        status = reply_window(server, "profile", window);
    server->sampled_ns = 0;
    server->covered_ns = 0;
    malloc_trim(0);
    return status;
}

static int handle(struct server *server, json_t *request)
{
    const char *name = json_get_text(request, "request");
    if (strcmp(name, "start") == 0)
        return handle_start(server, request);
    if (strcmp(name, "pace") == 0)
        return handle_pace(server, request);
    if (strcmp(name, "pause") == 0)
        return handle_pause(server);
    if (strcmp(name, "owners") == 0)
        return handle_owners(server, request);
    if (strcmp(name, "follow") == 0)
        return handle_follow(server, request);
    if (strcmp(name, "peek") == 0)
        return handle_peek(server, request);
    return strcmp(name, "cut") == 0 ? handle_cut(server, request) : -EBADMSG;
}

/* Returns how many requests there were. */
static int handle_requests(struct server *server)
{
    int status = stream_receive(server->channel_fd, &server->input, 0);
    if (status < 0)
        return status == -ETIMEDOUT ? 0 : status;
    for (int count = 0;; count++) {
        CLEANUP(message_deinit) struct message request = {0};
        status = message_read(&server->input, &request, NULL);
        if (status == -EAGAIN)
            return count;
        if (status < 0 || (status = handle(server, request.body)) < 0)
            return status;
    }
}

/* Stack copies fill the rings many times over between two visits, so a drain does no more. */
static void visit_rings(struct server *server, int64_t now_ns)
{
    bool is_due = now_ns >= server->visit_due_ns - VISIT_SLACK_NS;
    if (is_due) {
        sampler_check_cpus(server->sampler);
        server->visit_due_ns = now_ns + VISIT_INTERVAL_NS;
    }
    drain(server, now_ns);
    sampler_fit_copies(&server->sampler, engine_wants_deep_copies(server->engine, now_ns),
                       server->wall ? UINT64_MAX : engine_fit_copies(server->engine, now_ns),
                       on_record, server);
    if (is_due)
        engine_catch_up(server->engine, now_ns);
    if (server->wall) {
        wall_tick(server->wall);
        engine_let_go(server->engine);
    }
}

static int64_t drain_due_ns(const struct server *server)
{
    int64_t now_ns = clock_monotonic_ns();
    int64_t patience_ns = engine_patience_ns(server->engine, now_ns);
    int64_t due_ns = now_ns + MIN(patience_ns, server->visit_due_ns - now_ns);
    return server->wall ? MIN(due_ns, wall_due_ns(server->wall)) : due_ns;
}

static int serve(struct server *server)
{
    for (;;) {
        if (server->sampler)
            sampler_wait(server->sampler, server->channel_fd, drain_due_ns(server));
        else
            poll(&(struct pollfd){.fd = server->channel_fd, .events = POLLIN}, 1, -1);
        /* Taken first, so that we never read past the end of a window that has been asked for. */
        int64_t now_ns = clock_monotonic_ns();
        int count = handle_requests(server);
        if (count < 0)
            return count;
        if (count == 0 && server->sampler)
            visit_rings(server, now_ns);
    }
}

static void process_prepare(void)
{
    /* The terminal signals the agent's whole group, and it is for the agent to end us. */
    signal(SIGINT, SIG_IGN);
    signal(SIGHUP, SIG_IGN);
    signal(SIGPIPE, SIG_IGN);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    process_use_one_heap();
}

int profiler_serve(int channel_fd, int owners_fd)
{
    struct error err;
    int status = privileges_confine_profiler(&err);
    process_prepare();
    if (status == 0) {
        CLEANUP(server_deinit)
        struct server server = {.channel_fd = channel_fd, .asker.fd = owners_fd};
        status = sandbox_enter(&err);
        server.is_filtered = status == 0;
        /* A lack of memory passes, and the next profiler will get its filter. */
        if (status != -ENOMEM) {
            if (!server.is_filtered)
                log_warning("the profiler may make any system call: %s", err.message);
            status = serve(&server);
            error_format(&err, status, "cannot serve the agent");
        }
    }
    if (status == -EPIPE)
        return 0;
    log_error("profiler: %s", err.message);
    return status;
}
