/* Giving the hardware counters to others: by backing off on our own, and on a `pause` request. */
#include "agent/state.h"
#include "base/log.h"
#include "host/clock.h"

#define CONFIRM_RETRY_NS (5 * NS_PER_MS)

/* A profile on the clock needs no counter, and goes on. */
static void profiler_follow(struct agent *agent)
{
    bool must_yield = agent->courtesy.is_paused || counters_are_backed_off(agent->counters);
    if (agent->profiler)
        profiler_link_pause(agent->profiler, agent->courtesy.samples_on_pmu && must_yield);
}

static void on_sharing_due(int fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    int64_t delay_ns = counters_share(agent->counters);
    profiler_follow(agent);
    if (delay_ns >= 0)
        timer_start(agent->courtesy.sharing_due, delay_ns);
}

static double seconds_until(int64_t deadline_ns)
{
    return clock_ms_until(deadline_ns) / 1000.0;
}

/* False while the profiler has yet to let go of its counter. */
static bool pauses_confirm(struct agent *agent)
{
    if (agent->profiler && profiler_link_is_pausing(agent->profiler))
        return false;
    for (struct client *client = NULL; (client = control_next(agent->control, client));) {
        struct session *session = client_session(client);
        if (session->unconfirmed_until_ns)
            client_send(client,
                        json_pack("{ss sf}", "type", "paused", "seconds",
                                  seconds_until(session->unconfirmed_until_ns)),
                        NULL);
        session->unconfirmed_until_ns = 0;
    }
    return true;
}

static void on_pauses_due(int fd UNUSED, short what UNUSED, void *context)
{
    struct agent *agent = context;
    struct courtesy *courtesy = &agent->courtesy;
    int64_t now_ns = clock_monotonic_ns();
    int64_t until_ns = pauses_settle(&courtesy->pauses, now_ns);
    if (courtesy->is_paused != (until_ns > 0)) {
        courtesy->is_paused = until_ns > 0;
        accounting_settle(agent);
        counters_pause(agent->counters, courtesy->is_paused);
        profiler_follow(agent);
        if (courtesy->is_paused)
            log_info("the hardware counters are paused for uid %u", courtesy->pauses.list[0].uid);
        else
            log_info("the pause is over; counting again");
    }
    if (!pauses_confirm(agent))
        timer_start(courtesy->pauses_due, CONFIRM_RETRY_NS);
    else if (courtesy->is_paused)
        timer_start(courtesy->pauses_due, until_ns - now_ns);
}

static bool may_pause(const struct agent *agent, struct client *client)
{
    const struct peer *peer = &client_session(client)->peer;
    if (access_admits(&agent->edition->pausers, peer))
        return true;
    struct error why;
    error_format(&why, 0, "uid %u may not pause the counters; root can add it to pause_users in %s",
                 peer->credentials.uid,
                 agent->config->path[0] ? agent->config->path : CONFIG_DEFAULT_PATH);
    client_send_error(client, "denied", why.message);
    return false;
}

void courtesy_on_pause(struct agent *agent, struct client *client, const json_t *request)
{
    if (!may_pause(agent, client))
        return;
    double longest = (double)agent->config->max_pause_ns / NS_PER_SEC;
    double seconds =
        json_object_get(request, "seconds") ? json_get_number(request, "seconds") : longest;
    struct error why;
    if (seconds <= 0 || seconds > longest) {
        error_format(&why, 0, "a pause lasts more than 0 and at most %.0f s (max_pause)", longest);
        client_send_error(client, "bad_request", why.message);
        return;
    }
    struct session *session = client_session(client);
    bool is_left = json_is_true(json_object_get(request, "detach"));
    struct pause pause = {session->peer.credentials.uid, is_left ? NULL : client,
                          clock_monotonic_ns() + (int64_t)(seconds * NS_PER_SEC)};
    if (pauses_add(&agent->courtesy.pauses, pause) < 0) {
        client_send_error(client, "busy", "too many pauses");
        return;
    }
    session->unconfirmed_until_ns = pause.until_ns;
    client_keep(client);
    event_active(agent->courtesy.pauses_due, EV_TIMEOUT, 0);
}

void courtesy_on_resume(struct agent *agent, struct client *client, const json_t *request UNUSED)
{
    if (!may_pause(agent, client))
        return;
    const struct peer *peer = &client_session(client)->peer;
    struct pauses *pauses = &agent->courtesy.pauses;
    size_t ended = pauses_drop_user(pauses, peer->credentials.uid, peer_is_owner(peer));
    on_pauses_due(-1, EV_TIMEOUT, agent);
    client_send(
        client,
        json_pack("{ss si si}", "type", "resumed", "ended", (int)ended, "left", (int)pauses->count),
        NULL);
}

void courtesy_on_close(struct client *client, void *agent)
{
    struct courtesy *courtesy = &((struct agent *)agent)->courtesy;
    pauses_drop_holder(&courtesy->pauses, client);
    if (courtesy->is_paused)
        event_active(courtesy->pauses_due, EV_TIMEOUT, 0);
}

json_t *courtesy_status(const struct agent *agent)
{
    const struct pauses *pauses = &agent->courtesy.pauses;
    json_t *list = json_array();
    for (const struct pause *pause = pauses->list; pause < pauses->list + pauses->count; pause++)
        if (clock_ms_until(pause->until_ns) > 0)
            json_array_append_new(list, json_pack("{sI sf sb}", "uid", (json_int_t)pause->uid,
                                                  "seconds", seconds_until(pause->until_ns), "held",
                                                  pause->holder != NULL));
    return list;
}

void courtesy_follow(struct agent *agent, const struct setup *setup)
{
    struct courtesy *courtesy = &agent->courtesy;
    courtesy->samples_on_pmu = setup_samples_on_pmu(setup);
    profiler_follow(agent);
    if (!setup->config->should_share)
        event_del(courtesy->sharing_due);
    else if (!evtimer_pending(courtesy->sharing_due, NULL))
        timer_start(courtesy->sharing_due, 0);
}

int courtesy_start(struct agent *agent, struct error *err)
{
    struct courtesy *courtesy = &agent->courtesy;
    courtesy->pauses_due = evtimer_new(agent->loop, on_pauses_due, agent);
    courtesy->sharing_due = evtimer_new(agent->loop, on_sharing_due, agent);
    if (!courtesy->pauses_due || !courtesy->sharing_due)
        return error_no_memory(err);
    courtesy_follow(agent, agent->setup);
    return 0;
}
