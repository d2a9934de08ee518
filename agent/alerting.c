#include "agent/alerting.h"

#include <inttypes.h>
#include <sys/random.h>

#include "agent/baselines.h"
#include "agent/hook.h"
#include "agent/state.h"
#include "alerts/watch.h"
#include "base/hash.h"
#include "base/log.h"
#include "host/resolver.h"

#define OFF_REASON "the config has turned alerts off"

enum {
    WINDOWS_PER_SAVE = 10
};

struct alerting {
    const struct setup *setup;
    struct watch *watch;
    struct baselines *baselines; /* NULL if nothing is kept on disk */
    struct hook *hook;           /* NULL if there is no command */
    unsigned unsaved_windows;
    uint64_t earlier_drops; /* of a watch that has been replaced */
};

static int watch_make(const struct setup *setup, struct watch **out, struct error *err)
{
    struct watch_request request = {&setup->config->alerts, setup->catalogue,
                                    setup->usage_catalogue, setup->config->interval_ns, 0};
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
    return status < 0 ? status : watch_make(setup, &trial, err);
}

static int state_restore(void *context, const struct buffer *bytes, struct error *err)
{
    struct alerting *alerting = context;
    CLEANUP(watch_destroy) struct watch *restored = NULL;
    int status = watch_make(alerting->setup, &restored, err);
    if (status == 0)
        status = watch_restore(restored, buffer_text(bytes), bytes->size, err);
    /* If the file comes late, findings that have been delivered meanwhile still have to close. */
    if (status < 0 || watch_open_count(alerting->watch) > 0)
        return status;
    alerting->earlier_drops += watch_count(alerting->watch).dropped;
    watch_destroy(alerting->watch);
    alerting->watch = TAKE(restored);
    return 0;
}

static void state_encode(void *context, struct buffer *out)
{
    const struct alerting *alerting = context;
    watch_encode(alerting->watch, out);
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
    int status = watch_make(setup, &alerting->watch, err);
    if (status == 0 && config->hook.argv[0])
        status = hook_create(loop, &config->hook, &alerting->hook, err);
    struct baselines_owner owner = {state_restore, state_encode, alerting};
    if (status == 0 && config->history.max_bytes > 0)
        status = baselines_create(loop, config->state_dir, owner, &alerting->baselines, err);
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

static void finding_deliver(struct alerting *alerting, const struct finding *finding)
{
    bool is_open = finding->state == FINDING_OPEN;
    struct finding_text command = finding_command(finding);
    bool has_advice = is_open && command.text[0];
    log_write(is_open ? LOG_LEVEL_WARNING : LOG_LEVEL_INFO, "regression %" PRIu64 " %s: %s%s%s",
              finding->id, finding_state_name(finding->state), finding_describe(finding).text,
              has_advice ? "; see " : "", has_advice ? command.text : "");
    if (!alerting->hook)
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

void alerting_observe(struct alerting *alerting, struct window *window)
{
    if (!alerting)
        return;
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
        status, json_pack("{sI sI so so}", "open", (json_int_t)watch_open_count(alerting->watch),
                          "dropped", (json_int_t)alerting_dropped(alerting), "baselines",
                          alerting->baselines ? baselines_status(alerting->baselines)
                                              : requests_state("memory", "history's max_size is 0"),
                          "command",
                          alerting->hook ? hook_status(alerting->hook, is_trusted)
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
