#include "agent/alerting.h"

#include <inttypes.h>
#include <sys/random.h>

#include "agent/baselines.h"
#include "agent/hook.h"
#include "agent/state.h"
#include "alerts/watch.h"
#include "base/hash.h"
#include "base/log.h"
#include "host/node_name.h"

#define OFF_REASON "the config has turned alerts off"

enum {
    WINDOWS_PER_SAVE = 10
};

struct alerting {
    const struct setup *setup;
    struct watch *watch;
    struct baselines *baselines; /* NULL if nothing is kept on disk */
    struct hook *hook;           /* NULL if there never was a command */
    struct event_base *loop;
    bool is_winding_up;
    unsigned unsaved_windows;
    uint64_t earlier_drops; /* of a watch that has been replaced */
};

static int watch_make(const struct setup *setup, const struct alerts_options *options,
                      struct watch **out, struct error *err)
{
    struct watch_request request = {options, setup->catalogue, setup->usage_catalogue,
                                    setup->config->interval_ns, 0};
    if (getrandom(&request.seed, sizeof request.seed, GRND_NONBLOCK) < 0)
        request.seed = hash_mix((uint64_t)clock_wall_ns());
    return watch_create(&request, out, err);
}

int alerting_plan(const struct setup *setup, struct error *err)
{
    if (!setup->config->alerts.is_enabled)
        return 0;
    CLEANUP(watch_destroy) struct watch *trial = NULL;
    int status = watch_add_metrics(setup->catalogue, err);
    return status < 0 ? status : watch_make(setup, &setup->config->alerts, &trial, err);
}

static void watch_replace(struct alerting *alerting, struct watch *successor)
{
    alerting->earlier_drops += watch_count(alerting->watch).dropped;
    watch_destroy(alerting->watch);
    alerting->watch = successor;
}

/* Moves all that has been learnt and found to a watch with these options. */
static int watch_remake(struct alerting *alerting, const struct alerts_options *options,
                        struct error *err)
{
    CLEANUP(watch_destroy) struct watch *successor = NULL;
    CLEANUP(buffer_deinit) struct buffer state = {0};
    watch_encode(alerting->watch, &state);
    int status =
        state.failed ? error_no_memory(err) : watch_make(alerting->setup, options, &successor, err);
    if (status == 0)
        status = watch_restore(successor, state.data, state.size, err);
    if (status == 0)
        watch_replace(alerting, TAKE(successor));
    return status;
}

static int state_restore(void *context, const struct buffer *bytes, struct error *err)
{
    struct alerting *alerting = context;
    CLEANUP(watch_destroy) struct watch *restored = NULL;
    int status = watch_make(alerting->setup, &alerting->setup->config->alerts, &restored, err);
    if (status == 0)
        status = watch_restore(restored, buffer_text(bytes), bytes->size, err);
    /* If the file comes late, findings that have been delivered meanwhile still have to close. */
    if (status < 0 || watch_open_count(alerting->watch) > 0)
        return status;
    watch_replace(alerting, TAKE(restored));
    return 0;
}

static void state_encode(void *context, struct buffer *out)
{
    const struct alerting *alerting = context;
    watch_encode(alerting->watch, out);
}

static bool has_command(const struct alerting *alerting)
{
    return alerting->hook && alerting->setup->config->hook.argv[0];
}

/* Starts or stops what the config needs beside the watch. */
static int helpers_follow(struct alerting *alerting, struct error *err)
{
    const struct config *config = alerting->setup->config;
    int status = 0;
    if (config->hook.argv[0] && !alerting->hook)
        status = hook_create(alerting->loop, &config->hook, &alerting->hook, err);
    struct baselines_owner owner = {state_restore, state_encode, alerting};
    if (config->history.max_bytes == 0)
        baselines_destroy(TAKE(alerting->baselines));
    else if (status == 0 && !alerting->baselines)
        status =
            baselines_create(alerting->loop, config->state_dir, owner, &alerting->baselines, err);
    return status;
}

int alerting_create(struct event_base *loop, const struct setup *setup, struct alerting **out,
                    struct error *err)
{
    const struct config *config = setup->config;
    if (!config->alerts.is_enabled)
        return 0;
    CLEANUP(alerting_destroy) struct alerting *alerting = calloc(1, sizeof *alerting);
    if (!alerting)
        return error_no_memory(err);
    alerting->setup = setup;
    alerting->loop = loop;
    int status = watch_make(setup, &config->alerts, &alerting->watch, err);
    if (status == 0)
        status = helpers_follow(alerting, err);
    if (status == 0)
        *out = TAKE(alerting);
    return status;
}

void alerting_destroy(struct alerting *alerting)
{
    if (!alerting)
        return;
    baselines_destroy(alerting->baselines);
    hook_destroy(alerting->hook);
    watch_destroy(alerting->watch);
    free(alerting);
}

int alerting_follow(struct alerting *alerting, const struct setup *setup, bool needs_watch,
                    struct error *err)
{
    const struct config *config = setup->config;
    bool is_same_command = hook_options_equal(&alerting->setup->config->hook, &config->hook);
    alerting->setup = setup;
    if (!config->alerts.is_enabled)
        return 0;
    int status = needs_watch ? watch_remake(alerting, &config->alerts, err) : 0;
    if (status == 0 && alerting->hook && config->hook.argv[0] && !is_same_command)
        status = hook_change(alerting->hook, &config->hook, err);
    return status < 0 ? status : helpers_follow(alerting, err);
}

void alerting_wind_up(struct alerting *alerting)
{
    static const struct alerts_options nothing = {0};
    struct error err;
    if (!alerting)
        return;
    alerting->is_winding_up = true;
    if (watch_remake(alerting, &nothing, &err) < 0)
        log_warning("alerts: the open findings are not closed: %s", err.message);
}

struct alerting *alerting_retire(struct alerting *alerting)
{
    baselines_destroy(TAKE(alerting->baselines));
    watch_destroy(TAKE(alerting->watch));
    alerting->setup = NULL;
    return alerting;
}

bool alerting_is_delivering(const struct alerting *alerting)
{
    return alerting->hook && hook_is_busy(alerting->hook);
}

static void finding_deliver(struct alerting *alerting, const struct finding *finding)
{
    bool is_open = finding->state == FINDING_OPEN;
    struct finding_text command = finding_command(finding);
    bool has_advice = is_open && command.text[0];
    log_write(is_open ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "regression %" PRIu64 " %s: %s%s%s",
              finding->id, finding_state_name(finding->state), finding_describe(finding).text,
              has_advice ? "; see " : "", has_advice ? command.text : "");
    if (!has_command(alerting))
        return;
    CLEANUP(json_decref) json_t *message = finding_to_json(finding);
    json_object_set_new(message, "host", json_from_text(node_name_read().text));
    hook_submit(alerting->hook, message);
}

static void state_save(struct alerting *alerting)
{
    alerting->unsaved_windows = 0;
    if (alerting->baselines)
        baselines_save(alerting->baselines);
}

void alerting_observe(struct alerting *alerting, struct window *window, bool is_scrap)
{
    if (!alerting || (is_scrap && !alerting->is_winding_up)) {
        alerting_show(alerting, window);
        return;
    }
    watch_observe(alerting->watch, window);
    bool has_news = false;
    for (size_t i = 0; i < window->finding_count; i++) {
        has_news |= window->findings[i].is_news;
        if (window->findings[i].is_news)
            finding_deliver(alerting, &window->findings[i]);
    }
    if (has_news || ++alerting->unsaved_windows >= WINDOWS_PER_SAVE)
        state_save(alerting);
}

void alerting_show(const struct alerting *alerting, struct window *window)
{
    if (alerting)
        watch_show(alerting->watch, window);
}

uint64_t alerting_dropped(const struct alerting *alerting)
{
    if (!alerting)
        return 0;
    return alerting->earlier_drops + watch_count(alerting->watch).dropped +
           (alerting->hook ? hook_dropped(alerting->hook) : 0);
}

static json_t *summary_to_json(const struct alerting *alerting)
{
    struct watch_counts counts = alerting ? watch_count(alerting->watch) : (struct watch_counts){0};
    return json_pack("{ss ss sI sI sI}", "state", alerting ? "active" : "disabled", "reason",
                     alerting ? "" : OFF_REASON, "workloads", (json_int_t)counts.workloads,
                     "series", (json_int_t)counts.series, "learning", (json_int_t)counts.learning);
}

json_t *alerting_status(const struct alerting *alerting, bool is_trusted)
{
    json_t *status = summary_to_json(alerting);
    if (!alerting)
        return status;
    json_object_update_new(
        status,
        json_pack("{sI sI so so}", "open", (json_int_t)watch_open_count(alerting->watch), "dropped",
                  (json_int_t)alerting_dropped(alerting), "baselines",
                  alerting->baselines ? baselines_status(alerting->baselines)
                                      : requests_state("memory", "history's max_size is 0"),
                  "command",
                  has_command(alerting) ? hook_status(alerting->hook, is_trusted)
                                        : requests_state("disabled", "the config names none")));
    return status;
}

struct finding alerting_view(const struct finding *finding, const struct session *session)
{
    struct finding view = *finding;
    if (!session->is_trusted && !finding_belongs_to(finding, session->peer.credentials.uid))
        finding_hide(&view);
    return view;
}

void alerting_on_alerts(struct agent *agent, struct client *client, const json_t *request)
{
    const struct watch *watch = agent->alerting ? agent->alerting->watch : NULL;
    const struct session *session = client_session(client);
    json_t *findings = json_array();
    for (size_t i = 0; watch && i < watch_open_count(watch); i++) {
        struct finding view = alerting_view(watch_open(watch, i), session);
        json_array_append_new(findings, finding_to_json(&view));
    }
    json_t *answer =
        json_pack("{ss so so sI sb}", "type", "alerts", "findings", findings, "age",
                  agent->last ? json_real(requests_seconds_since(agent->last_end_ns)) : json_null(),
                  "interval", (json_int_t)(agent->config->interval_ns / NS_PER_SEC), "names_hidden",
                  !session->is_trusted);
    json_object_update_new(answer, summary_to_json(agent->alerting));
    uid_t viewer = session->is_trusted ? JOB_NO_UID : session->peer.credentials.uid;
    if (json_is_true(json_object_get(request, "watched")))
        json_object_set_new(answer, "watched", watch ? watch_list(watch, viewer) : json_array());
    client_send(client, answer, NULL);
}

static const struct finding *open_find(const struct alerting *alerting, uint64_t id)
{
    for (size_t i = 0; alerting && i < watch_open_count(alerting->watch); i++)
        if (watch_open(alerting->watch, i)->id == id)
            return watch_open(alerting->watch, i);
    return NULL;
}

/* A rule is the operator's, so no user may silence it. */
static bool is_for_user_to_accept(const struct finding *finding, uid_t uid)
{
    return finding->workload[0] && !finding->rule[0] && finding_belongs_to(finding, uid);
}

void alerting_on_accept(struct agent *agent, struct client *client, const json_t *request)
{
    const struct session *session = client_session(client);
    uid_t uid = session->peer.credentials.uid;
    const json_t *field = json_object_get(request, "id");
    uint64_t id = (uint64_t)json_integer_value(field);
    const struct finding *finding = open_find(agent->alerting, id);
    if (!json_is_integer(field)) {
        client_send_error(client, "bad_request", "`id` must be a finding's number");
    } else if (finding && !session->is_trusted && !is_for_user_to_accept(finding, uid)) {
        client_send_error(client, "denied",
                          "only root and the config's trusted_users may accept a rule's finding, "
                          "or one of another user's workload");
    } else if (!finding || watch_accept(agent->alerting->watch, id) < 0) {
        client_send_error(client, "no_data",
                          "no open finding has that id; `perfgauge alerts` lists them");
    } else {
        log_info("uid %u accepts regression %" PRIu64, uid, id);
        state_save(agent->alerting);
        client_send(client, json_pack("{ss}", "type", "accepted"), NULL);
    }
}
