#include "agent/reload.h"

#include <malloc.h>
#include <string.h>

#include "agent/changeover.h"
#include "agent/remote.h"
#include "agent/state.h"
#include "base/log.h"
#include "base/text.h"
#include "host/worker.h"

#define READ_PATIENCE_NS (5 * NS_PER_SEC)
#define EXIT_PATIENCE_NS (500 * NS_PER_MS)

enum stage {
    STAGE_IDLE,
    STAGE_READING,
    STAGE_WAITING, /* for the open window to end */
    STAGE_TURNING, /* for it to be published */
};

/* All that the worker touches. */
struct reading_task {
    char path[PATH_MAX];
    struct edition *edition;
    int status;
    struct error err;
};

struct reload {
    struct agent *agent;
    enum stage stage;
    bool is_wanted;
    uint64_t number; /* of the latest that was begun */
    struct event *step;

    struct worker *worker; /* only while it reads, which may be long after we have given up */
    struct event *read;
    struct reading_task task;
    struct changeover changeover;

    const char *outcome; /* of the last one, or NULL */
    unsigned changes;
    struct error reason;
    int64_t ended_ns;
};

static void askers_answer(const struct reload *reload, int status)
{
    const struct agent *agent = reload->agent;
    for (struct client *client = NULL; (client = control_next(agent->control, client));) {
        struct session *session = client_session(client);
        if (session->awaited_reload != reload->number)
            continue;
        if (status < 0)
            client_send_error(client, "bad_config", reload->reason.message);
        else
            client_send(client,
                        json_pack("{ss so so so}", "type", "reloaded", "config",
                                  json_from_text(agent->config->path), "changed",
                                  changes_to_json(reload->changes), "reason",
                                  json_from_text(reload->reason.message)),
                        NULL);
    }
}

static void outcome_log(const struct reload *reload, int status)
{
    CLEANUP(json_decref) json_t *changed = changes_to_json(reload->changes);
    CLEANUP(buffer_deinit) struct buffer words = {0};
    changes_describe(changed, &words);
    if (status < 0)
        log_error("the config is refused, and the old one stays: %s", reload->reason.message);
    else
        log_info("the config is reloaded; %s", buffer_text(&words));
}

static void conclude(struct reload *reload, int status, const struct error *reason)
{
    reload->changes = status < 0 ? 0 : reload->changeover.changes;
    reload->outcome = status < 0 ? "refused" : reload->changes ? "applied" : "unchanged";
    reload->reason = *reason;
    reload->ended_ns = clock_monotonic_ns();
    reload->stage = STAGE_IDLE;
    changeover_deinit(&reload->changeover);
    malloc_trim(0);
    outcome_log(reload, status);
    askers_answer(reload, status);
    if (reload->agent->tick)
        agent_announce(reload->agent, status < 0 ? reload->reason.message : NULL);
    if (reload->is_wanted)
        event_active(reload->step, EV_TIMEOUT, 0);
}

static void finish(struct reload *reload)
{
    struct error trouble = {""};
    changeover_finish(reload->agent, &reload->changeover, &trouble);
    conclude(reload, 0, &trouble);
    cycle_go_on(reload->agent);
}

static void edition_offer(struct reload *reload, struct edition *next)
{
    struct error err;
    int status = changeover_prepare(reload->agent, next, &reload->changeover, &err);
    if (status < 0) {
        conclude(reload, status, &err);
    } else if (reload->changeover.changes & CHANGES_OF_WINDOW) {
        reload->stage = STAGE_WAITING;
        cycle_hasten(reload->agent);
    } else {
        finish(reload);
    }
}

static void task_run(void *context)
{
    struct reading_task *task = context;
    task->status = edition_load(task->path, &task->edition, &task->err);
}

static void hang_refuse(struct reload *reload)
{
    struct error err;
    error_format(&err, 0,
                 "reading %s does not end; look for a file system or a name service that hangs",
                 reload->task.path);
    conclude(reload, -ETIMEDOUT, &err);
}

static void on_read(int fd UNUSED, short what, void *context)
{
    struct reload *reload = context;
    if (!worker_wait(reload->worker, 0)) {
        if ((what & EV_TIMEOUT) && reload->stage == STAGE_READING)
            hang_refuse(reload);
        return;
    }
    event_discard(TAKE(reload->read));
    worker_destroy(TAKE(reload->worker));
    CLEANUP(edition_release) struct edition *next = TAKE(reload->task.edition);
    if (reload->stage != STAGE_READING)
        return;
    if (reload->task.status < 0)
        conclude(reload, reload->task.status, &reload->task.err);
    else
        edition_offer(reload, next);
}

static int reading_start(struct reload *reload, struct error *err)
{
    TEXT_COPY(reload->task.path, reload->agent->config->source);
    struct worker_options options = {"reload", task_run, .context = &reload->task};
    int status = worker_create(&options, &reload->worker, err);
    if (status < 0)
        return status;
    reload->read = event_new(reload->agent->loop, worker_fd(reload->worker), EV_READ | EV_PERSIST,
                             on_read, reload);
    if (!reload->read || timer_start(reload->read, READ_PATIENCE_NS) < 0) {
        event_discard(TAKE(reload->read));
        worker_destroy(TAKE(reload->worker));
        return error_no_memory(err);
    }
    worker_start(reload->worker);
    return 0;
}

static void begin(struct reload *reload)
{
    reload->is_wanted = false;
    reload->number++;
    reload->stage = STAGE_READING;
    notifier_reloading(&reload->agent->notifier);
    struct error err;
    if (reload->worker)
        hang_refuse(reload); /* only one thread may parse */
    else if (reading_start(reload, &err) < 0)
        conclude(reload, -ENOMEM, &err);
}

static void on_step(int fd UNUSED, short what UNUSED, void *context)
{
    struct reload *reload = context;
    if (reload->stage == STAGE_TURNING && !reload->agent->closing)
        finish(reload);
    else if (reload->stage == STAGE_IDLE && reload->is_wanted && reload->agent->tick)
        begin(reload);
}

void reload_ask(struct reload *reload)
{
    reload->is_wanted = true;
    event_active(reload->step, EV_TIMEOUT, 0);
}

void reload_on_request(struct agent *agent, struct client *client, const json_t *request UNUSED)
{
    struct session *session = client_session(client);
    if (!peer_is_owner(&session->peer)) {
        client_send_error(client, "denied", "only root and the agent's own user may reload it");
        return;
    }
    /* Not the one under way, which may have read the file before it was written. */
    session->awaited_reload = agent->reload->number + 1;
    client_allow(client, RELOAD_PATIENCE_NS);
    reload_ask(agent->reload);
}

struct changeover *reload_take_turn(struct reload *reload)
{
    if (reload->stage != STAGE_WAITING)
        return NULL;
    reload->stage = STAGE_TURNING;
    return &reload->changeover;
}

bool reload_is_turning(const struct reload *reload)
{
    return reload->stage == STAGE_TURNING;
}

void reload_note_published(struct reload *reload)
{
    /* Not at once, because our caller may be the profiler's link, which is about to go. */
    if (reload->stage == STAGE_TURNING)
        event_active(reload->step, EV_TIMEOUT, 0);
}

json_t *reload_status(const struct reload *reload, bool is_trusted)
{
    const char *state = reload->outcome ? reload->outcome : "none";
    const char *reason = reload->reason.message;
    return json_pack(
        "{ss so so so sI}", "state", reload->stage == STAGE_IDLE ? state : "pending", "reason",
        json_from_text(is_trusted || !reason[0] ? reason : "the agent's log has the cause"),
        "changed", changes_to_json(reload->changes), "age_sec",
        reload->outcome ? json_real(requests_seconds_since(reload->ended_ns)) : json_null(),
        "count", (json_int_t)reload->number);
}

int reload_create(struct agent *agent, struct reload **out, struct error *err)
{
    CLEANUP(free) struct reload *reload = calloc(1, sizeof *reload);
    if (!reload || !(reload->step = evtimer_new(agent->loop, on_step, reload)))
        return error_no_memory(err);
    reload->agent = agent;
    *out = TAKE(reload);
    return 0;
}

void reload_stop(struct reload *reload)
{
    if (reload->stage == STAGE_TURNING)
        finish(reload);
    changeover_deinit(&reload->changeover);
    reload->stage = STAGE_IDLE;
}

void reload_destroy(struct reload *reload)
{
    if (!reload)
        return;
    changeover_deinit(&reload->changeover);
    event_discard(reload->step);
    event_discard(reload->read);
    if (reload->worker && !worker_wait(reload->worker, clock_monotonic_ns() + EXIT_PATIENCE_NS))
        return; /* it may yet wake up and use its task */
    worker_destroy(reload->worker);
    edition_release(reload->task.edition);
    free(reload);
}
