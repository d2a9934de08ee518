/* Putting the agent together and taking it apart. */
#include <signal.h>
#include <sys/stat.h>

#include "agent/folders.h"
#include "agent/remote.h"
#include "agent/state.h"
#include "agent/watchdog.h"
#include "base/hash.h"
#include "base/log.h"
#include "host/clock.h"
#include "host/privileges.h"

#define SOCKET_LOOK_NS (5 * NS_PER_SEC)

static void agent_deinit(struct agent *agent)
{
    reload_destroy(agent->reload);
    profiler_link_destroy(agent->wall.link);
    profile_destroy(agent->cut.cpu.profile);
    profile_destroy(agent->peek.cpu.profile);
    profiler_link_destroy(agent->profiler);
    counters_destroy(agent->counters);
    jobs_destroy(agent->jobs);
    statsd_destroy(agent->retired.statsd);
    spool_destroy(agent->retired.spool);
    statsd_destroy(agent->statsd);
    prometheus_destroy(agent->prometheus);
    spool_destroy(TAKE(agent->spool));
    /* Before the clients, so that one who asked us to yield finds the socket free. */
    alerting_destroy(TAKE(agent->alerting));
    alerting_destroy(agent->retired.alerting);
    recall_destroy(TAKE(agent->recall));
    listener_close(&agent->listener);
    control_destroy(agent->control);
    window_release(agent->closing);
    window_release(agent->peeked);
    window_release(agent->last);
    kept_file_deinit(&agent->statm);
    struct event *events[] = {
        agent->tick,       agent->courtesy.pauses_due, agent->courtesy.sharing_due,
        agent->signals[0], agent->signals[1],          agent->signals[2]};
    for (size_t i = 0; i < ARRAY_SIZE(events); i++)
        event_discard(events[i]);
    if (agent->loop)
        event_base_free(agent->loop);
    edition_release(agent->counted);
    edition_release(agent->edition);
}

uint32_t agent_fingerprint(const struct config *config)
{
    struct stat program = {0};
    stat(PROCESS_SELF, &program);
    return (uint32_t)hash_mix(hash_text(config->path) ^ config->digest ^ hash_mix(program.st_ino));
}

void agent_stop(struct agent *agent, int result)
{
    agent->result = result;
    event_base_loopbreak(agent->loop);
}

void agent_take_edition(struct agent *agent, struct edition *edition)
{
    agent->edition = edition_retain(edition);
    agent->setup = edition->setup;
    agent->config = edition->config;
    agent->fingerprint = agent_fingerprint(edition->config);
    agent->trusted = agent->vouched;
    access_add_list(&agent->trusted, &edition->trusted);
    slots_follow(&agent->slots, &edition->config->jobs);
}

void agent_announce(struct agent *agent, const char *refusal)
{
    struct error status;
    error_format(&status, 0, "counting; a window every %d s%s%s",
                 (int)(agent->config->interval_ns / NS_PER_SEC),
                 refusal ? "; the new config was refused: " : "", refusal ? refusal : "");
    notifier_ready(&agent->notifier, status.message);
}

static void on_signal(int number, short what UNUSED, void *context)
{
    struct agent *agent = context;
    if (number == SIGHUP)
        reload_ask(agent->reload);
    else
        agent_stop(agent, AGENT_STOPPED);
}

static int loop_create(struct agent *agent, struct error *err)
{
    static const int numbers[] = {SIGINT, SIGTERM, SIGHUP};
    struct event_config *settings = event_config_new();
    if (!settings)
        return error_no_memory(err);
    event_config_set_flag(settings, EVENT_BASE_FLAG_PRECISE_TIMER | EVENT_BASE_FLAG_NO_CACHE_TIME |
                                        EVENT_BASE_FLAG_IGNORE_ENV);
    agent->loop = event_base_new_with_config(settings);
    event_config_free(settings);
    if (!agent->loop)
        return error_errno(err, last_errno(), "cannot create the event loop");
    signal(SIGPIPE, SIG_IGN);
    for (size_t i = 0; i < ARRAY_SIZE(numbers); i++) {
        agent->signals[i] = evsignal_new(agent->loop, numbers[i], on_signal, agent);
        if (!agent->signals[i] || event_add(agent->signals[i], NULL) < 0)
            return error_no_memory(err);
    }
    return 0;
}

/* One that is run for a look, with --print or --count, does not push gmond's agent aside. */
static bool is_service(const struct agent_options *options)
{
    return !options->gmond_user && !options->on_window && options->count == 0;
}

static int socket_claim(struct agent *agent, struct error *err)
{
    const char *path = agent->config->socket;
    int status = listener_open(&agent->listener, path, err);
    if (status == -EADDRINUSE && is_service(agent->options)) {
        CLEANUP(message_deinit) struct message answer = {0};
        remote_ask(path, json_pack("{ss}", "request", "yield"), &answer, NULL);
        status = listener_open(&agent->listener, path, err);
    }
    if (status == -EADDRINUSE)
        return error_set(err, status,
                         "%s; `perfgauge top` shows its windows, and a second agent "
                         "needs a `socket` of its own",
                         err->message);
    if (status < 0 && !agent->options->gmond_user) {
        log_warning("%s; until then `top` and `status` cannot reach this agent", err->message);
        return 0;
    }
    return status;
}

static int socket_renew(struct agent *agent, struct error *err)
{
    struct listener fresh = LISTENER_CLOSED;
    int status = folders_check_socket(agent->config, err);
    if (status == 0)
        status = listener_reopen(&fresh, &agent->listener, err);
    if (status < 0)
        return status;
    control_move(agent->control, fresh.fd);
    listener_close(&agent->listener);
    agent->listener = fresh;
    return 0;
}

void agent_keep_socket(struct agent *agent)
{
    int64_t now_ns = clock_monotonic_ns();
    /* A gmond has only seconds to come back after SIGHUP, and a keeper soon takes a free path. */
    bool is_urgent = (agent->options->gmond_user && !requests_have_gmond(agent)) ||
                     agent->lost_socket.message[0];
    if (!agent->control ||
        (!is_urgent && now_ns - agent->listener_seen_ns < SOCKET_LOOK_NS - NS_PER_SEC / 2))
        return;
    agent->listener_seen_ns = now_ns;
    struct error err;
    if (listener_is_in_place(&agent->listener)) {
        complaint_clear(&agent->lost_socket, "the socket is back");
    } else if (socket_renew(agent, &err) < 0) {
        complaint_raise(&agent->lost_socket,
                        "the socket or its lock was removed, and cannot be made again: %s",
                        err.message);
    } else {
        agent->lost_socket = (struct complaint){0};
        log_warning("%s or its lock was removed; listening on it again", agent->config->socket);
    }
}

static void on_close(struct client *client, void *context)
{
    struct agent *agent = context;
    courtesy_on_close(client, agent);
    recall_forget_client(agent->recall, client);
}

static int control_start(struct agent *agent, struct error *err)
{
    if (agent->listener.fd < 0)
        return 0;
    struct control_handler handler = {&agent->trusted, requests_handle, on_close, agent};
    return control_create(agent->loop, agent->listener.fd, handler, &agent->control, err);
}

int agent_create_counters(const struct setup *setup, bool is_paused, struct counters **out,
                          struct error *err)
{
    struct counters_options options = {
        .sampled = setup->profile == PROFILE_ON ? &setup->sampled : NULL,
        .interval_ns = setup->config->interval_ns,
        .is_paused = is_paused,
    };
    return counters_create(setup->plan, &options, out, err);
}

int agent_start_profiler(struct agent *agent, struct error *err)
{
    const struct setup *setup = agent->setup;
    if (setup->profile == PROFILE_UNSUPPORTED)
        log_warning("going on without hot frames: %s", setup->profile_problem.message);
    if (setup->profile != PROFILE_ON)
        return 0;
    return profiler_link_create(agent->loop, &setup->profiler, &agent->profiler, err);
}

static int collectors_start(struct agent *agent, struct error *err)
{
    process_raise_descriptor_limit(); /* before the profiler inherits it */
    int status = agent_start_profiler(agent, err);
    if (status < 0)
        return status;
    /* Before counting begins, because it may wait for the disk. */
    CLEANUP(free) struct job *previous = NULL;
    size_t previous_count = recall_running_jobs(agent->recall, &previous);
    status = agent_create_counters(agent->setup, false, &agent->counters, err);
    if (status == 0 && agent->config->jobs.is_enabled)
        accounting_start(agent, TAKE(previous), previous_count);
    return status;
}

static int agent_start(struct agent *agent, struct error *err)
{
    uint64_t needed = capabilities_sum(&agent->edition->needs);
    agent->dropped_capabilities = privileges_held() & ~needed;
    int status = privileges_keep(needed, err);
    if (status == 0)
        status = loop_create(agent, err);
    if (status == 0)
        status = reload_create(agent, &agent->reload, err);
    if (status == 0)
        status = socket_claim(agent, err);
    if (status == 0)
        status = control_start(agent, err);
    if (status == 0 && agent->config->statsd.address)
        status = statsd_create(agent->loop, &agent->config->statsd, &agent->statsd, err);
    if (status == 0 && prometheus_is_on(&agent->config->prometheus))
        status =
            prometheus_create(agent->loop, &agent->config->prometheus, &agent->prometheus, err);
    if (status == 0 && agent->config->spool.dir[0])
        status = spool_create(agent->loop, &agent->config->spool, &agent->spool, err);
    if (status == 0)
        status = recall_create(agent, &agent->recall, err);
    if (status == 0)
        status = alerting_create(agent->loop, agent->setup, &agent->alerting, err);
    if (status == 0)
        status = collectors_start(agent, err);
    if (status == 0)
        status = courtesy_start(agent, err);
    return status < 0 ? status : cycle_start(agent, err);
}

int agent_run(struct edition *edition, const struct agent_options *options, struct error *err)
{
    struct agent agent = {
        .counted = edition,
        .options = options,
        .notifier = notifier_from_environment(),
        .listener = LISTENER_CLOSED,
        .started_ns = clock_monotonic_ns(),
    };
    if (options->gmond_user) {
        /* The manager in the environment was gmond's. */
        agent.notifier = notifier_for_keeper(STDOUT_FILENO, WATCHDOG_NS);
        access_add(&agent.vouched, options->gmond_user);
    }
    agent_take_edition(&agent, edition);
    troubles_start(&agent);
    int status = agent_start(&agent, err);
    if (status == 0)
        agent_announce(&agent, NULL);
    if (status == 0)
        status = cycle_run(&agent, err);
    int result = status < 0 ? status : agent.result;
    if (status == 0)
        cycle_finish(&agent);
    if (status == 0 && result < 0)
        error_format(err, result, "cannot print the window");
    agent_deinit(&agent);
    return result;
}
