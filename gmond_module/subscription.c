#include "gmond_module/subscription.h"

#include <string.h>
#include <sys/socket.h>

#include "host/stream.h"
#include "model/message.h"

#define FIRST_RETRY_NS (10 * NS_PER_MS)
#define LAST_RETRY_NS NS_PER_SEC
#define STARTUP_NS (10 * NS_PER_SEC)
#define MAX_INTERVAL_SEC (366 * 86400.0)

void subscription_init(struct subscription *subscription,
                       const struct subscription_options *options, int64_t now_ns)
{
    *subscription = (struct subscription){
        .options = *options,
        .vitals = vitals_at_start(now_ns),
        .publisher = {.outlet = options->outlet,
                      .hostname = options->hostname,
                      .socket_metrics = options->socket_metrics,
                      .spread_ns = options->spread_ns},
        .fd = -1,
        .deadline_ns = now_ns,
        .retry_pause_ns = FIRST_RETRY_NS,
        .started_ns = now_ns,
    };
}

static void disconnect(struct subscription *subscription)
{
    fd_close(&subscription->fd);
    buffer_deinit(&subscription->input);
    catalogue_release(TAKE(subscription->catalogue));
}

void subscription_deinit(struct subscription *subscription)
{
    disconnect(subscription);
    publisher_deinit(&subscription->publisher);
}

/* One line for an outage, however long it lasts. */
static void complain(struct subscription *subscription, const char *cause)
{
    if (!subscription->has_complained)
        subscription->options.log("no measurements from %s: %s", subscription->options.socket,
                                  cause);
    subscription->has_complained = true;
}

static int check_listener(int fd, uid_t gmond_uid, struct error *err)
{
    struct ucred peer;
    socklen_t size = sizeof peer;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return error_errno(err, last_errno(), "cannot tell who listens there");
    if (peer.uid != 0 && peer.uid != gmond_uid)
        return error_set(err, -EPERM,
                         "process %d listens there as uid %u, which is neither root nor gmond's "
                         "user; run the agent as one of those",
                         peer.pid, peer.uid);
    return 0;
}

static int subscribe(struct subscription *subscription, int64_t now_ns, struct error *err)
{
    CLEANUP(close) int fd = stream_connect(subscription->options.socket, 10 * NS_PER_MS);
    if (fd < 0)
        return error_errno(err, fd, "no agent answers; try `perfgauge doctor`. The cause");
    int status = check_listener(fd, subscription->options.uid, err);
    if (status < 0)
        return status;
    CLEANUP(buffer_deinit) struct buffer request = {0};
    status = message_write(json_pack("{ss ss sI}", "request", "subscribe", "client", "gmond",
                                     "trust_uid", (json_int_t)subscription->options.uid),
                           NULL, &request);
    if (status == 0)
        status = stream_send(fd, request.data, request.size, 0);
    if (status < 0)
        return error_errno(err, status, "cannot subscribe");
    subscription->fd = fd_take(&fd);
    subscription->deadline_ns = now_ns + STARTUP_NS;
    return 0;
}

static void expect_window(struct subscription *subscription, int64_t since_ns)
{
    subscription->deadline_ns = since_ns + 2 * subscription->interval_ns + NS_PER_SEC;
}

static void note_hidden_names(struct subscription *subscription)
{
    if (!subscription->has_noted_hidden_names)
        subscription->options.log(
            "the agent hides function names from gmond (uid %u), so no hot frames are sent; add "
            "gmond's user to `trusted_users` in perfgauge.conf",
            subscription->options.uid);
    subscription->has_noted_hidden_names = true;
}

static int take_hello(struct subscription *subscription, const json_t *hello, int64_t now_ns,
                      struct error *err)
{
    double interval_sec = json_get_number(hello, "interval");
    if (interval_sec < 1 || interval_sec > MAX_INTERVAL_SEC)
        return error_set(err, -EBADMSG, "the agent gave %g s as its interval", interval_sec);
    catalogue_release(TAKE(subscription->catalogue));
    int status =
        catalogue_from_json(json_object_get(hello, "catalogue"), &subscription->catalogue, err);
    if (status < 0)
        return status;
    if (json_is_true(json_object_get(hello, "names_hidden")))
        note_hidden_names(subscription);
    subscription->interval_ns = (int64_t)(interval_sec * NS_PER_SEC);
    vitals_note_hello(&subscription->vitals, json_get_number(hello, "cpu_pct"),
                      json_get_number(hello, "rss_bytes"));
    expect_window(subscription, now_ns);
    return 0;
}

static int take_window(struct subscription *subscription, const json_t *body, int64_t now_ns,
                       struct error *err)
{
    if (!subscription->catalogue)
        return error_set(err, -EBADMSG, "the agent sent a window before its hello");
    double age_ns = MAX(json_get_number(body, "age"), 0) * NS_PER_SEC;
    if (age_ns > (double)subscription->interval_ns)
        return 0;
    CLEANUP(window_release) struct window *window = NULL;
    int status =
        window_from_json(json_object_get(body, "window"), subscription->catalogue, &window, err);
    if (status < 0)
        return status;
    int64_t end_ns = now_ns - (int64_t)age_ns;
    vitals_note_window(&subscription->vitals, window, end_ns);
    publisher_offer(&subscription->publisher, window, end_ns, subscription->interval_ns);
    expect_window(subscription, end_ns);
    subscription->retry_pause_ns = FIRST_RETRY_NS;
    if (subscription->has_complained)
        subscription->options.log("measurements arrive from %s", subscription->options.socket);
    subscription->has_complained = false;
    return 0;
}

static int take_message(struct subscription *subscription, const json_t *body, int64_t now_ns,
                        struct error *err)
{
    const char *type = json_get_text(body, "type");
    if (strcmp(type, "hello") == 0)
        return take_hello(subscription, body, now_ns, err);
    if (strcmp(type, "window") == 0)
        return take_window(subscription, body, now_ns, err);
    if (strcmp(type, "error") == 0 && !subscription->catalogue)
        return error_set(err, -ECONNREFUSED, "the agent refused: %s",
                         json_get_text(body, "message"));
    return 0; /* from a newer agent */
}

/* One read for each step, so that no flood can keep the caller from its other work. */
static int receive(struct subscription *subscription, int64_t now_ns, struct error *err)
{
    int status = stream_receive(subscription->fd, &subscription->input, 0);
    if (status == -ETIMEDOUT)
        return 0;
    if (status == -EPIPE)
        return error_set(err, status, "the agent has gone");
    if (status < 0)
        return error_errno(err, status, "cannot read");
    while (status == 0) {
        CLEANUP(message_deinit) struct message message = {0};
        status = message_read(&subscription->input, &message, err);
        if (status == 0)
            status = take_message(subscription, message.body, now_ns, err);
    }
    return status == -EAGAIN ? 0 : status;
}

static void handle_failure(struct subscription *subscription, int status, const char *cause,
                           int64_t now_ns)
{
    bool is_starting = (status == -ENOENT || status == -ECONNREFUSED) && subscription->fd < 0 &&
                       now_ns - subscription->started_ns < STARTUP_NS;
    if (!is_starting)
        complain(subscription, cause);
    if (subscription->catalogue) {
        vitals_note_loss(&subscription->vitals);
        publisher_retract(&subscription->publisher, now_ns);
    }
    disconnect(subscription);
    subscription->deadline_ns = now_ns + subscription->retry_pause_ns;
    subscription->retry_pause_ns = MIN(subscription->retry_pause_ns * 3 / 2, LAST_RETRY_NS);
}

/* The connection stays: an agent that was only stopped goes on where it was. */
static void handle_silence(struct subscription *subscription, int64_t now_ns)
{
    complain(subscription, "the agent has fallen silent");
    vitals_note_silence(&subscription->vitals);
    publisher_retract(&subscription->publisher, now_ns);
    subscription->deadline_ns = NEVER_NS;
}

int64_t subscription_step(struct subscription *subscription, int64_t now_ns)
{
    struct error err = {""};
    int status = 0;
    if (subscription->fd >= 0)
        status = receive(subscription, now_ns, &err);
    else if (now_ns >= subscription->deadline_ns)
        status = subscribe(subscription, now_ns, &err);

    if (status < 0)
        handle_failure(subscription, status, err.message, now_ns);
    else if (subscription->fd >= 0 && now_ns >= subscription->deadline_ns)
        handle_silence(subscription, now_ns);
    int64_t publish_ns = publisher_step(&subscription->publisher, now_ns);
    return MIN(publish_ns, subscription->deadline_ns);
}
