/* What the requests on the control socket mean. docs/socket.md is the reference. */
#include <math.h>
#include <string.h>

#include "agent/capabilities.h"
#include "agent/state.h"
#include "base/log.h"
#include "host/clock.h"

double requests_seconds_since(int64_t then_ns)
{
    return round((double)(clock_monotonic_ns() - then_ns) / NS_PER_MS) / 1000;
}

static void hello_send(const struct agent *agent, struct client *client,
                       const struct catalogue *catalogue)
{
    client_send(
        client,
        json_pack(
            "{ss ss si sI so so sb sf sI}", "type", "hello", "version", PERFGAUGE_VERSION, "pid",
            getpid(), "interval", (json_int_t)(agent->config->interval_ns / NS_PER_SEC), "config",
            json_from_text(agent->config->path), "catalogue", catalogue_to_json(catalogue),
            "names_hidden", !client_session(client)->is_trusted, "cpu_pct",
            health_lifetime_cpu_pct(agent), "rss_bytes", (json_int_t)health_usage(agent).rss_bytes),
        NULL);
}

static bool metric_is_private(const struct metric *metric)
{
    if (strcmp(metric->group, GROUP_JOBS) == 0)
        return strcmp(metric->name, "jobs_running") != 0;
    return metric->kind == METRIC_TEXT || strcmp(metric->group, GROUP_HOT) == 0;
}

static json_t *window_without_names(const struct window *window, const struct session *session)
{
    CLEANUP(window_release) struct window *copy = window_create(window->catalogue);
    if (!copy)
        return NULL;
    copy->start = window->start;
    copy->seconds = window->seconds;
    for (size_t i = 0; i < window->catalogue->count; i++) {
        bool is_private = metric_is_private(&window->catalogue->metrics[i]);
        copy->readings[i].value =
            is_private ? value_missing(VALUE_DENIED) : window->readings[i].value;
    }
    for (size_t i = 0; i < window->finding_count; i++) {
        struct finding view = alerting_view(&window->findings[i], session);
        if (window_add_finding(copy, &view) < 0)
            return NULL;
    }
    return live_window_to_json(copy, RANK_BY_FUNCTION, 0);
}

static void window_send(const struct agent *agent, struct client *client)
{
    const struct session *session = client_session(client);
    json_t *window = session->is_trusted ? live_window_to_json(agent->last, RANK_BY_FUNCTION,
                                                               (size_t)agent->config->top)
                                         : window_without_names(agent->last, session);
    client_send(client,
                json_pack("{ss so sf}", "type", "window", "window", window, "age",
                          requests_seconds_since(agent->last_end_ns)),
                session->is_trusted && session->wants_profile ? agent->last->profile : NULL);
}

void requests_publish(struct agent *agent)
{
    for (struct client *client = NULL; (client = control_next(agent->control, client));)
        if (client_session(client)->is_subscriber)
            window_send(agent, client);
}

void requests_follow(struct agent *agent, bool have_windows_changed)
{
    for (struct client *client = NULL; (client = control_next(agent->control, client));) {
        struct session *session = client_session(client);
        bool was_trusted = session->is_trusted;
        session->is_trusted = access_admits(&agent->trusted, &session->peer);
        session->is_gmond &= session->is_trusted;
        if (session->is_subscriber && (have_windows_changed || was_trusted != session->is_trusted))
            hello_send(agent, client, agent->setup->catalogue);
    }
}

/* The last window may be from before a reload. */
static const struct catalogue *last_catalogue(const struct agent *agent)
{
    return agent->last ? agent->last->catalogue : agent->setup->catalogue;
}

static double seconds_to_next_window(const struct agent *agent)
{
    return round((double)MAX(agent->end_wall_ns - clock_wall_ns(), 0) / NS_PER_MS) / 1000;
}

static void on_window(struct agent *agent, struct client *client, const json_t *request)
{
    client_session(client)->wants_profile = json_is_true(json_object_get(request, "profile"));
    hello_send(agent, client, last_catalogue(agent));
    if (agent->last) {
        window_send(agent, client);
        return;
    }
    struct error why;
    error_format(&why, 0, "the agent has just started; its first window ends in %.0f s",
                 seconds_to_next_window(agent) + 0.5);
    client_send_error(client, "no_data", why.message);
}

static void on_subscribe(struct agent *agent, struct client *client, const json_t *request)
{
    struct session *session = client_session(client);
    const json_t *uid = json_object_get(request, "trust_uid");
    if (json_is_integer(uid) && peer_is_owner(&session->peer)) {
        access_add_uid(&agent->vouched, (uid_t)json_integer_value(uid));
        access_add_list(&agent->trusted, &agent->vouched);
    }
    session->is_subscriber = true;
    session->wants_profile = json_is_true(json_object_get(request, "profile"));
    session->is_gmond =
        session->is_trusted && strcmp(json_get_text(request, "client"), "gmond") == 0;
    client_keep(client);
    hello_send(agent, client, last_catalogue(agent));
    if (agent->last)
        window_send(agent, client);
    if (last_catalogue(agent) != agent->setup->catalogue)
        hello_send(agent, client, agent->setup->catalogue);
}

static void on_yield(struct agent *agent, struct client *client, const json_t *request)
{
    const json_t *fingerprint = json_object_get(request, "unless_fingerprint");
    if (!peer_is_owner(&client_session(client)->peer) || !agent->options->gmond_user) {
        client_send_error(client, "denied", "only an agent that gmond started yields, and to root");
    } else if (fingerprint && json_integer_value(fingerprint) == agent->fingerprint &&
               !troubles_lack_keeper(&agent->troubles)) {
        client_send_error(client, "denied", "this agent has the same config and program");
    } else {
        log_info("making way for another agent");
        agent_stop(agent, AGENT_NOT_NEEDED);
    }
}

json_t *requests_state(const char *state, const char *reason)
{
    return json_pack("{ss so}", "state", state, "reason", json_from_text(reason));
}

static json_t *profile_status(const struct agent *agent)
{
    if (agent->profiler)
        return profiler_link_status(agent->profiler);
    if (agent->setup->profile == PROFILE_UNSUPPORTED)
        return requests_state("failed", agent->setup->profile_problem.message);
    return requests_state("disabled", "the profile's frequency is 0");
}

bool requests_have_gmond(const struct agent *agent)
{
    for (struct client *client = NULL; (client = control_next(agent->control, client));)
        if (client_session(client)->is_gmond)
            return true;
    return false;
}

static json_t *gmond_status(const struct agent *agent)
{
    if (requests_have_gmond(agent))
        return requests_state("active", "");
    return requests_state("disabled", "no gmond has joined");
}

static json_t *cost_status(const struct agent *agent)
{
    struct value last_pct = value_missing(VALUE_UNAVAILABLE);
    if (agent->last)
        last_pct = window_get(agent->last, "agent_cpu_pct");
    struct process_usage usage = health_usage(agent);
    return json_pack("{sf sf sI sf}", "cpu_pct",
                     value_is_present(last_pct) ? last_pct.number : health_lifetime_cpu_pct(agent),
                     "cpu_seconds", (double)usage.cpu_ns / NS_PER_SEC, "rss_bytes",
                     (json_int_t)usage.rss_bytes, "close_window_ms",
                     (double)agent->close_cost_ns / NS_PER_MS);
}

static void on_status(struct agent *agent, struct client *client, const json_t *request UNUSED)
{
    const struct config *config = agent->config;
    json_t *status =
        json_pack("{ss ss si ss so so sI sf sI sf so so so so}", "type", "status", "version",
                  PERFGAUGE_VERSION, "pid", getpid(), "started_by",
                  agent->options->gmond_user ? "gmond" : "command", "config",
                  json_from_text(config->path), "socket", json_from_text(config->socket),
                  "interval", (json_int_t)(config->interval_ns / NS_PER_SEC), "uptime_sec",
                  requests_seconds_since(agent->started_ns), "windows",
                  (json_int_t)agent->window_count, "next_window_sec", seconds_to_next_window(agent),
                  "counters", counters_status(agent->counters), "profiler", profile_status(agent),
                  "gmond", gmond_status(agent), "statsd",
                  agent->statsd ? statsd_status(agent->statsd)
                                : requests_state("disabled", "the config has no statsd section"));
    json_object_update_new(status, cost_status(agent));
    json_object_set_new(status, "config_age_sec",
                        json_real(requests_seconds_since(agent->edition->read_ns)));
    json_object_set_new(status, "config_source", json_from_text(config->source));
    json_object_set_new(status, "reload",
                        reload_status(agent->reload, client_session(client)->is_trusted));
    json_object_set_new(status, "budget", thrift_status(agent));
    json_object_set_new(status, "capabilities", capabilities_status());
    json_object_set_new(status, "pauses", courtesy_status(agent));
    json_object_set_new(status, "troubles", troubles_status(agent));
    json_object_set_new(status, "jobs", accounting_status(agent));
    json_object_set_new(status, "wall",
                        wall_watch_status(agent, client_session(client)->is_trusted));
    json_object_set_new(status, "history", archive_status(recall_archive(agent->recall)));
    json_object_set_new(status, "alerts",
                        alerting_status(agent->alerting, client_session(client)->is_trusted));
    json_object_set_new(status, "prometheus", prometheus_status(agent->prometheus));
    json_object_set_new(status, "spool",
                        agent->spool
                            ? spool_status(agent->spool)
                            : requests_state("disabled", "the config has no spool section"));
    client_send(client, status, NULL);
}

void requests_handle(struct client *client, const json_t *request, void *agent)
{
    static const struct {
        const char *name;
        void (*handle)(struct agent *, struct client *, const json_t *);
    } requests[] = {
        {"status", on_status},          {"window", on_window},
        {"subscribe", on_subscribe},    {"yield", on_yield},
        {"reload", reload_on_request},  {"pause", courtesy_on_pause},
        {"resume", courtesy_on_resume}, {"jobs", recall_on_question},
        {"job", recall_on_question},    {"span", recall_on_question},
        {"series", recall_on_question}, {"alerts", alerting_on_alerts},
        {"accept", alerting_on_accept}, {"findings", recall_on_question},
    };
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        if (strcmp(json_get_text(request, "request"), requests[i].name) == 0) {
            requests[i].handle(agent, client, request);
            return;
        }
    }
    client_send_error(client, "bad_request", "this agent does not know that request");
}
