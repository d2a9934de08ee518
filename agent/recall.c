#include "agent/recall.h"

#include <pthread.h>
#include <string.h>

#include "agent/state.h"
#include "host/process.h"

#define PEEK_GAP_NS (100 * NS_PER_MS)
/* For a window that has ended to get its profile. */
#define CLOSING_PATIENCE_NS (1500 * NS_PER_MS)
/* With a peek, a command has its answer or an error before it gives up (REMOTE_PATIENCE_NS). */
#define DISK_PATIENCE_NS (3 * NS_PER_SEC)
/* For two peeks, a wait for the worker, the answer, and reading it. */
#define QUESTION_PATIENCE_NS (15 * NS_PER_SEC)

/* A question that waits for a peek. There is at most one for each connection. */
struct waiter {
    struct client *client;
    json_t *request;
};

struct recall {
    struct agent *agent;
    struct archive *archive;
    struct waiter waiters[CONTROL_MAX_CLIENTS]; /* the oldest first */
    size_t waiter_count;
    size_t early_count; /* those that came before the peek under way began */
    bool is_peeking;
    int64_t next_peek_ns;
    struct event *peek_due; /* or overdue, while one is under way */
};

static struct viewer viewer_of(struct client *client)
{
    const struct session *session = client_session(client);
    return (struct viewer){session->is_trusted, session->peer.credentials.uid};
}

static const char *error_name(int status)
{
    if (status == -ENODATA)
        return "no_data";
    if (status == -EINVAL)
        return "bad_request";
    return status == -EBUSY ? "busy" : "failed";
}

static void on_answer(void *client, int status, const struct message *answer,
                      const struct error *err)
{
    if (status < 0)
        client_send_error(client, error_name(status), err->message);
    else
        client_send(client, json_incref(answer->body), answer->profile);
}

static void question_pass_on(struct recall *recall, struct waiter waiter,
                             const struct window *closing, const struct window *open)
{
    archive_ask(recall->archive, &(struct inquiry){waiter.request, viewer_of(waiter.client), open,
                                                   on_answer, waiter.client, closing});
}

static void waiter_remove(struct recall *recall, size_t index)
{
    json_decref(recall->waiters[index].request);
    recall->early_count -= index < recall->early_count;
    recall->waiter_count--;
    memmove(&recall->waiters[index], &recall->waiters[index + 1],
            (recall->waiter_count - index) * sizeof(struct waiter));
}

static void peek_schedule(struct recall *recall)
{
    if (recall->waiter_count > 0 && !recall->is_peeking)
        timer_start(recall->peek_due, MAX(recall->next_peek_ns - clock_monotonic_ns(), 0));
}

static void on_peek(struct agent *agent, const struct window *closing, const struct window *open)
{
    struct recall *recall = agent->recall;
    if (!recall)
        return; /* the agent is stopping */
    while (recall->early_count > 0) {
        question_pass_on(recall, recall->waiters[0], closing, open);
        waiter_remove(recall, 0);
    }
    recall->is_peeking = false;
    evtimer_del(recall->peek_due);
    recall->next_peek_ns = clock_monotonic_ns() + PEEK_GAP_NS;
    peek_schedule(recall);
}

static void on_peek_due(int fd UNUSED, short what UNUSED, void *context)
{
    struct recall *recall = context;
    if (recall->is_peeking) {
        cycle_hasten_peek(recall->agent);
    } else if (recall->waiter_count > 0) {
        recall->early_count = recall->waiter_count;
        recall->is_peeking = true;
        timer_start(recall->peek_due, CLOSING_PATIENCE_NS);
        cycle_peek(recall->agent, on_peek);
    }
}

/* Whether it ends before anything that has yet to be published. */
static bool is_about_the_past(const struct agent *agent, const json_t *request)
{
    const json_t *to = json_object_get(request, "to");
    int64_t age_ns = clock_monotonic_ns() - (agent->last ? agent->last_end_ns : agent->started_ns);
    int64_t unpublished_from = (clock_wall_ns() - age_ns) / NS_PER_SEC;
    return strcmp(json_get_text(request, "request"), "job") != 0 && json_is_number(to) &&
           json_number_value(to) < (double)unpublished_from;
}

void recall_on_question(struct agent *agent, struct client *client, const json_t *request)
{
    struct recall *recall = agent->recall;
    struct error err;
    int status = archive_admit(recall->archive, viewer_of(client), &err);
    if (status < 0) {
        on_answer(client, status, NULL, &err);
        return;
    }
    client_allow(client, QUESTION_PATIENCE_NS);
    struct waiter waiter = {client, (json_t *)request};
    if (is_about_the_past(agent, request)) {
        question_pass_on(recall, waiter, NULL, NULL);
        return;
    }
    json_incref(waiter.request);
    recall->waiters[recall->waiter_count++] = waiter;
    peek_schedule(recall);
}

void recall_forget_client(struct recall *recall, struct client *client)
{
    if (!recall)
        return;
    for (size_t i = recall->waiter_count; i-- > 0;)
        if (recall->waiters[i].client == client)
            waiter_remove(recall, i);
    archive_forget(recall->archive, client);
}

static void memory_prepare_for_threads(void)
{
    process_use_one_heap();
    /* Stacks are too small to be given a huge page. */
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 1 << 20);
    pthread_setattr_default_np(&attributes);
    pthread_attr_destroy(&attributes);
}

int recall_create(struct agent *agent, struct recall **out, struct error *err)
{
    struct recall *recall = calloc(1, sizeof *recall);
    if (!recall)
        return error_no_memory(err);
    memory_prepare_for_threads();
    recall->agent = agent;
    recall->peek_due = evtimer_new(agent->loop, on_peek_due, recall);
    int status = recall->peek_due ? archive_create(agent->loop, &agent->config->history,
                                                   DISK_PATIENCE_NS, &recall->archive, err)
                                  : error_no_memory(err);
    if (status < 0)
        recall_destroy(recall);
    else
        *out = recall;
    return status;
}

void recall_destroy(struct recall *recall)
{
    if (!recall)
        return;
    while (recall->waiter_count > 0)
        waiter_remove(recall, 0);
    event_discard(recall->peek_due);
    archive_destroy(recall->archive);
    free(recall);
}

size_t recall_running_jobs(struct recall *recall, struct job **out)
{
    return archive_take_running(recall->archive, out);
}

void recall_store(struct recall *recall, const struct window *window)
{
    archive_store(recall->archive, window);
}

void recall_resize(struct recall *recall, int64_t max_bytes)
{
    archive_resize(recall->archive, max_bytes);
}

const struct archive *recall_archive(const struct recall *recall)
{
    return recall->archive;
}
