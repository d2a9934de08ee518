/* Starting the profiler, talking to it, and replacing it. */
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "agent/loop.h"
#include "agent/profiler_state.h"
#include "host/clock.h"
#include "host/memory.h"
#include "host/stream.h"
#include "profiler/protocol.h"

#define FIRST_RETRY_NS (100 * NS_PER_MS)
#define LONGEST_RETRY_NS (60 * NS_PER_SEC)
#define EXIT_PATIENCE_NS (200 * NS_PER_MS)

static void child_end(struct profiler_link *link)
{
    event_discard(TAKE(link->readable));
    event_discard(TAKE(link->asked));
    brood_kill(&link->brood);
    fd_close(&link->channel_fd);
    fd_close(&link->owners_fd);
    buffer_deinit(&link->input);
    json_object_clear(link->facts);
    link->owed_pauses = 0;
}

static const char *prefix_of(const struct profiler_link *link)
{
    return protocol_integer(link->options, "threads_per_tick") ? "wall-clock: " : "";
}

static void fail(struct profiler_link *link, enum value_state failure, const char *reason)
{
    child_end(link);
    link->state = LINK_FAILED;
    link->failure = failure;
    complaint_raise(&link->trouble, "%s%s", prefix_of(link), reason);
    /* A refusal is unlikely to be lifted soon. */
    timer_start(link->retry_timer,
                failure == VALUE_UNAVAILABLE ? link->retry_ns : LONGEST_RETRY_NS);
    link->retry_ns = MIN(link->retry_ns * 2, LONGEST_RETRY_NS);
    queries_give_up(link);
}

static void fail_on_channel(struct profiler_link *link, int status)
{
    struct error err;
    siginfo_t end = {0};
    waitid(P_PID, (id_t)link->brood.pid, &end, WEXITED | WNOHANG | WNOWAIT);
    int wait_status = end.si_code == CLD_EXITED ? W_EXITCODE(end.si_status, 0) : end.si_status;
    if (end.si_pid)
        error_format(&err, 0, "the profiler %s", process_describe_exit(wait_status).text);
    else if (status == -EPIPE)
        error_format(&err, 0, "the profiler has ended");
    else
        error_format(&err, status, "cannot talk to the profiler");
    fail(link, VALUE_UNAVAILABLE, err.message);
}

/* Requests are small and few, so a channel with no room for one has nobody at its other end. */
void link_request(struct profiler_link *link, json_t *body)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    int status = message_write(body, NULL, &bytes);
    if (status == 0)
        status = stream_send(link->channel_fd, bytes.data, bytes.size, 0);
    if (status < 0)
        fail_on_channel(link, status);
}

static void request_owners(struct profiler_link *link)
{
    bool is_wanted = link->owners.owner_of != NULL;
    if (link->brood.pid)
        link_request(link, json_pack("{ss sb}", "request", "owners", "wanted", is_wanted));
}

static void request_follow(struct profiler_link *link)
{
    if (link->brood.pid && link->followed)
        link_request(link, json_pack("{ss sO}", "request", "follow", "pids", link->followed));
}

static json_t *shunned_to_json(struct profiler_link *link)
{
    json_t *pids = json_array();
    for (pid_t *pid = link->shunned; pid < link->shunned + ARRAY_SIZE(link->shunned); pid++) {
        if (*pid && process_exists(*pid))
            json_array_append_new(pids, json_integer(*pid));
        else
            *pid = 0;
    }
    return pids;
}

/* Else the next profiler would hang in the same place. */
static void shun_culprit(struct profiler_link *link)
{
    pid_t pid = link->brood.pid ? memory_awaited_by(link->brood.pid) : 0;
    if (pid <= 0)
        return;
    link->shunned[link->shun_count++ % ARRAY_SIZE(link->shunned)] = pid;
    log_warning(
        "the memory of process %d hangs when it is read; its Java frames will have no names", pid);
}

void link_replace_hung(struct profiler_link *link)
{
    shun_culprit(link);
    fail(link, VALUE_UNAVAILABLE, "the profiler did not answer in time and is being replaced");
}

void link_note_health(struct profiler_link *link)
{
    link->retry_ns = FIRST_RETRY_NS;
    if (link->state == LINK_ACTIVE)
        complaint_clear(&link->trouble, "%sthe profiler is working again", prefix_of(link));
}

static json_t *sampling_request(struct profiler_link *link, const char *name)
{
    return json_pack("{ss sO sf so}", "request", name, "options", link->options, "pace", link->pace,
                     "shunned", shunned_to_json(link));
}

static void request_start(struct profiler_link *link)
{
    link->state = LINK_STARTING;
    link_request(link, sampling_request(link, "start"));
    request_owners(link);
    request_follow(link);
}

static void take_state(struct profiler_link *link, const json_t *body)
{
    const char *failure = json_get_text(body, "failure");
    const char *reason = json_get_text(body, "reason");
    if (failure[0]) {
        enum value_state state = value_state_parse(failure);
        fail(link, MAX(state, VALUE_UNAVAILABLE), reason);
        return;
    }
    link->state = LINK_ACTIVE;
    json_object_set(link->facts, "cpus", json_object_get(body, "cpus"));
    json_object_set(link->facts, "ring_bytes", json_object_get(body, "ring_bytes"));
    json_object_set(link->facts, "seccomp", json_object_get(body, "seccomp"));
    json_object_set(link->facts, "uid", json_object_get(body, "uid"));
    if (reason[0])
        complaint_raise(&link->limits, "%s", reason);
    else
        complaint_clear(&link->limits, "the profiler can name all processes again");
}

void link_receive(struct profiler_link *link)
{
    int status = stream_receive(link->channel_fd, &link->input, 0);
    while (status == 0 && link->brood.pid) {
        CLEANUP(message_deinit) struct message message = {0};
        status = message_read(&link->input, &message, NULL);
        if (status < 0)
            break;
        link->has_answered = true;
        link->unanswered_ns = 0;
        const char *type = json_get_text(message.body, "type");
        if (strcmp(type, "profile") == 0)
            queries_take_profile(link, &message);
        else if (strcmp(type, "peek") == 0)
            queries_take_peek(link, &message);
        else if (strcmp(type, "paused") == 0)
            link->owed_pauses -= link->owed_pauses > 0;
        else
            take_state(link, message.body);
    }
    if (status < 0 && status != -EAGAIN && status != -ETIMEDOUT)
        fail_on_channel(link, status);
}

static void on_readable(UNUSED evutil_socket_t fd, UNUSED short events, void *link)
{
    link_receive(link);
}

static void on_asked(evutil_socket_t fd, UNUSED short events, void *context)
{
    struct profiler_link *link = context;
    int status = owners_answer(fd, &link->owners);
    if (status == -EPIPE)
        event_del(link->asked); /* the other channel will tell how it ended */
    else if (status < 0 && status != -EAGAIN)
        fail_on_channel(link, status);
}

/* Returns the child's end. */
static int channel_open(struct profiler_link *link, int type, event_callback_fn on_input, int *fd,
                        struct event **watch, struct error *err)
{
    int ends[2];
    if (socketpair(AF_UNIX, type | SOCK_CLOEXEC, 0, ends) < 0)
        return error_errno(err, last_errno(), "cannot make a channel to the profiler");
    *fd = ends[0];
    CLEANUP(close) int child_fd = ends[1];
    *watch = event_new(link->loop, *fd, EV_READ | EV_PERSIST, on_input, link);
    return *watch && event_add(*watch, NULL) == 0 ? fd_take(&child_fd) : error_no_memory(err);
}

static int child_spawn(struct profiler_link *link, struct error *err)
{
    static const char *const argv[] = {"perfgauge", "profiler", NULL};
    if (!brood_reap(&link->brood))
        return error_set(err, -EBUSY,
                         "%d profilers are stuck in the kernel, probably on a hung file system; "
                         "there are no frames until one of them ends",
                         BROOD_MAX_UNREAPED);
    CLEANUP(close)
    int child_fd =
        channel_open(link, SOCK_STREAM, on_readable, &link->channel_fd, &link->readable, err);
    if (child_fd < 0)
        return child_fd;
    CLEANUP(close)
    int asking_fd =
        channel_open(link, SOCK_SEQPACKET, on_asked, &link->owners_fd, &link->asked, err);
    if (asking_fd < 0)
        return asking_fd;
    pid_t pid = process_spawn(&(struct spawn){PROCESS_SELF, argv, NULL, child_fd, asking_fd}, err);
    if (pid < 0)
        return pid;
    link->brood.pid = pid;
    link->spawned_ns = clock_monotonic_ns();
    link->has_answered = false;
    link->spawns++;
    return 0;
}

static void start(struct profiler_link *link)
{
    struct error err;
    evtimer_del(link->retry_timer);
    if (!link->brood.pid && child_spawn(link, &err) < 0)
        fail(link, VALUE_UNAVAILABLE, err.message);
    else
        request_start(link);
}

static void on_retry(UNUSED evutil_socket_t fd, UNUSED short events, void *context)
{
    struct profiler_link *link = context;
    if (!link->is_paused)
        start(link);
}

int profiler_link_create(struct event_base *loop, const struct profiler_options *options,
                         struct profiler_link **out, struct error *err)
{
    CLEANUP(profiler_link_destroy) struct profiler_link *link = calloc(1, sizeof *link);
    if (!link)
        return error_no_memory(err);
    link->loop = loop;
    link->pace = 1;
    link->channel_fd = link->owners_fd = -1;
    link->retry_ns = FIRST_RETRY_NS;
    link->options = profiler_options_to_json(options);
    link->facts = json_object();
    link->retry_timer = evtimer_new(loop, on_retry, link);
    if (!link->options || !link->facts || !link->retry_timer || queries_init(link) < 0)
        return error_no_memory(err);
    start(link);
    *out = TAKE(link);
    return 0;
}

void profiler_link_destroy(struct profiler_link *link)
{
    if (!link)
        return;
    child_end(link);
    brood_await(&link->brood, clock_monotonic_ns() + EXIT_PATIENCE_NS);
    event_discard(link->retry_timer);
    queries_deinit(link);
    json_decref(link->options);
    json_decref(link->followed);
    json_decref(link->facts);
    free(link);
}

void profiler_link_set_owners(struct profiler_link *link, void (*catch_up)(void *context),
                              owner_fn *owner_of, void *context)
{
    link->owners = (struct owners){catch_up, owner_of, context};
    request_owners(link);
}

void profiler_link_retune(struct profiler_link *link, const struct profiler_options *options)
{
    CLEANUP(json_decref) json_t *wanted = profiler_options_to_json(options);
    if (!wanted || json_equal(wanted, link->options))
        return;
    json_decref(link->options);
    link->options = TAKE(wanted);
    if (!link->is_paused)
        start(link);
}

void profiler_link_set_pace(struct profiler_link *link, double pace)
{
    if (pace == link->pace)
        return;
    link->pace = pace;
    if (!link->brood.pid)
        return;
    json_t *body = sampling_request(link, "pace");
    if (link->followed)
        json_object_set(body, "pids", link->followed);
    link_request(link, body);
}

static int compare_pids(const void *left, const void *right)
{
    return *(const pid_t *)left - *(const pid_t *)right;
}

void profiler_link_follow(struct profiler_link *link, pid_t *pids, size_t count)
{
    qsort(pids, count, sizeof *pids, compare_pids);
    CLEANUP(json_decref) json_t *wanted = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(wanted, json_integer(pids[i]));
    if (!wanted || json_equal(wanted, link->followed))
        return;
    json_decref(link->followed);
    link->followed = TAKE(wanted);
    request_follow(link);
}

void profiler_link_pause(struct profiler_link *link, bool is_paused)
{
    if (link->is_paused == is_paused)
        return;
    link->is_paused = is_paused;
    if (!is_paused) {
        start(link);
    } else if (link->brood.pid) {
        link->owed_pauses++;
        link_request(link, json_pack("{ss}", "request", "pause"));
    }
}

bool profiler_link_is_pausing(const struct profiler_link *link)
{
    return link->owed_pauses > 0;
}

struct process_usage profiler_link_usage(struct profiler_link *link)
{
    return brood_usage(&link->brood);
}

static bool is_stopped(pid_t child)
{
    siginfo_t stop = {0};
    return waitid(P_PID, (id_t)child, &stop, WSTOPPED | WNOHANG | WNOWAIT) == 0 && stop.si_pid;
}

/* False if there is no stall. */
static bool stall_describe(const struct profiler_link *link, struct error *out)
{
    static const char fate[] = "it is replaced if it misses the window's end";
    if (!link->brood.pid)
        return false;
    int64_t silence_ns = queries_silence_ns(link);
    if (is_stopped(link->brood.pid))
        error_format(out, 0, "it is stopped by a signal; %s", fate);
    else if (silence_ns > 0)
        error_format(out, 0, "it has not answered for %.1f s; %s", (double)silence_ns / NS_PER_SEC,
                     fate);
    else
        return false;
    return true;
}

json_t *profiler_link_status(const struct profiler_link *link)
{
    static const char *const names[] = {
        [LINK_STARTING] = "starting", [LINK_ACTIVE] = "active", [LINK_FAILED] = "failed"};
    const char *reason = link->state == LINK_ACTIVE ? link->limits.message : link->trouble.message;
    const char *state = names[link->state];
    struct error stall;
    if (stall_describe(link, &stall)) {
        state = "stalled";
        reason = stall.message;
    } else if (link->is_paused) {
        state = "paused";
        reason = "its event's counter has been given to another tool";
    }
    json_t *status =
        json_pack("{ss so so si si}", "state", state, "reason", json_from_text(reason), "pid",
                  link->brood.pid ? json_integer(link->brood.pid) : json_null(), "restarts",
                  (int)MAX(link->spawns, 1) - 1, "unreaped", brood_count_unreaped(&link->brood));
    json_object_set_new(status, "lost_samples", json_integer((json_int_t)link->lost_samples));
    json_object_update_missing(status, link->facts);
    return status;
}
