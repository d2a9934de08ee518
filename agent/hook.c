#include "agent/hook.h"

#include <signal.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/brood.h"
#include "agent/loop.h"
#include "base/log.h"
#include "host/launch.h"

/* Commands are rare and short, so looking at one is simpler than being told, and as cheap. */
#define LOOK_GAP_NS (20 * NS_PER_MS)
#define STOP_PATIENCE_NS NS_PER_SEC

enum {
    MAX_READS_PER_LOOK = 16
};

struct hook {
    struct hook_options options; /* its texts are in `words` */
    struct buffer words;
    struct event *timer;

    struct buffer queue[HOOK_MAX_QUEUED]; /* the oldest first */
    size_t queued;
    struct launched running; /* its pid is 0 if none is */
    struct brood killed;
    int64_t deadline_ns;
    char said[256]; /* the start of its standard error */

    struct error failure; /* of the last run, or empty */
    size_t public_length; /* of that message, without what the command said */
    uint64_t succeeded;
    uint64_t failed;
    uint64_t dropped;
    struct complaint overflow;
};

static void failure_note(struct hook *hook, const char *cause)
{
    char *said = text_trim(hook->said);
    said[strcspn(said, "\r\n")] = '\0';
    error_format(&hook->failure, 0, "%.200s%s%s %s", hook->options.argv[0],
                 hook->options.login.name[0] ? " as " : "", hook->options.login.name, cause);
    char *message = hook->failure.message;
    hook->public_length = strlen(message);
    if (said[0])
        snprintf(message + hook->public_length, sizeof hook->failure.message - hook->public_length,
                 ": %s", said);
    hook->failed++;
    log_warning("alerts: the command %s", message);
}

static void stderr_drain(struct hook *hook)
{
    for (int i = 0; i < MAX_READS_PER_LOOK; i++) {
        char chunk[4096];
        ssize_t count = read(hook->running.stderr_fd, chunk, sizeof chunk - 1);
        if (count <= 0)
            return;
        chunk[count] = '\0';
        size_t length = strlen(hook->said);
        text_copy(hook->said + length, sizeof hook->said - length, chunk);
    }
}

static void running_kill(struct hook *hook, const char *cause)
{
    kill(-hook->running.pid, SIGKILL);
    hook->killed.pid = hook->running.pid;
    brood_kill(&hook->killed);
    launched_close(&hook->running);
    failure_note(hook, cause);
}

static void running_judge(struct hook *hook, int wait_status)
{
    struct error err;
    if (launched_check(&hook->running, &err) < 0) {
        failure_note(hook, err.message);
    } else if (wait_status != 0) {
        failure_note(hook, process_describe_exit(wait_status).text);
    } else {
        hook->succeeded++;
        hook->failure.message[0] = '\0';
    }
    launched_close(&hook->running);
}

static void running_look(struct hook *hook)
{
    int wait_status = 0;
    bool has_ended = waitpid(hook->running.pid, &wait_status, WNOHANG) != 0;
    stderr_drain(hook);
    if (has_ended) {
        running_judge(hook, wait_status);
    } else if (clock_monotonic_ns() >= hook->deadline_ns) {
        struct error cause;
        error_format(&cause, 0, "was killed after its command_timeout of %g s",
                     (double)hook->options.timeout_ns / NS_PER_SEC);
        running_kill(hook, cause.message);
    }
}

static struct buffer oldest_take(struct hook *hook)
{
    struct buffer oldest = hook->queue[0];
    hook->queued--;
    memmove(hook->queue, hook->queue + 1, hook->queued * sizeof oldest);
    return oldest;
}

static void next_start(struct hook *hook)
{
    CLEANUP(buffer_deinit) struct buffer input = oldest_take(hook);
    struct error err = hook->options.login_problem;
    hook->said[0] = '\0';
    hook->deadline_ns = clock_monotonic_ns() + hook->options.timeout_ns;
    if (err.message[0] ||
        launch(hook->options.argv, &hook->options.login, &input, &hook->running, &err) < 0)
        failure_note(hook, err.message);
    if (hook->queued == 0)
        complaint_clear(&hook->overflow, "alerts: the command has caught up");
}

bool hook_is_busy(const struct hook *hook)
{
    return hook->running.pid || hook->queued > 0;
}

static void hook_step(struct hook *hook)
{
    if (hook->running.pid)
        running_look(hook);
    bool has_room = brood_reap(&hook->killed);
    if (!hook->running.pid && hook->queued > 0 && has_room)
        next_start(hook);
}

static void on_timer(int fd UNUSED, short what UNUSED, void *context)
{
    struct hook *hook = context;
    hook_step(hook);
    bool is_stuck = brood_count_unreaped(&hook->killed) == BROOD_MAX_UNREAPED;
    if (hook_is_busy(hook) && !is_stuck)
        timer_start(hook->timer, LOOK_GAP_NS);
    else if (brood_count_unreaped(&hook->killed) > 0)
        timer_start(hook->timer, NS_PER_SEC);
}

static int options_copy(struct hook *hook, const struct hook_options *options)
{
    struct buffer words = {0};
    for (const char *const *word = options->argv; *word; word++)
        buffer_append(&words, *word, strlen(*word) + 1);
    if (words.failed) {
        buffer_deinit(&words);
        return -ENOMEM;
    }
    buffer_deinit(&hook->words);
    hook->words = words;
    hook->options = *options;
    hook->options.user = NULL; /* the config's, and `login` stands for it */
    const char *word = buffer_text(&words);
    for (size_t i = 0; options->argv[i]; i++, word += strlen(word) + 1)
        hook->options.argv[i] = word;
    return 0;
}

int hook_change(struct hook *hook, const struct hook_options *options, struct error *err)
{
    if (options_copy(hook, options) < 0)
        return error_no_memory(err);
    hook->failure.message[0] = hook->said[0] = '\0';
    if (options->login_problem.message[0]) {
        failure_note(hook, hook->options.login_problem.message);
        hook->failed--; /* nothing was run */
    }
    return 0;
}

int hook_create(struct event_base *loop, const struct hook_options *options, struct hook **out,
                struct error *err)
{
    CLEANUP(free) struct hook *hook = calloc(1, sizeof *hook);
    if (!hook || !(hook->timer = evtimer_new(loop, on_timer, hook)))
        return error_no_memory(err);
    signal(SIGCHLD, SIG_DFL); /* if we were started ignoring it, no status would reach us */
    int status = hook_change(hook, options, err);
    if (status < 0)
        event_free(hook->timer);
    else
        *out = TAKE(hook);
    return status;
}

void hook_destroy(struct hook *hook)
{
    if (!hook)
        return;
    int64_t deadline_ns = clock_monotonic_ns() + STOP_PATIENCE_NS;
    for (; hook_is_busy(hook) && clock_monotonic_ns() < deadline_ns; hook_step(hook))
        clock_sleep(2 * NS_PER_MS);
    if (hook->running.pid)
        running_kill(hook, "was killed because the agent is stopping");
    if (hook->queued > 0)
        log_warning("alerts: stopping before the command has had %zu more findings", hook->queued);
    for (size_t i = 0; i < hook->queued; i++)
        buffer_deinit(&hook->queue[i]);
    brood_await(&hook->killed, clock_monotonic_ns() + 100 * NS_PER_MS);
    event_free(hook->timer);
    buffer_deinit(&hook->words);
    free(hook);
}

void hook_submit(struct hook *hook, const json_t *message)
{
    struct buffer line = {0};
    json_write_line(message, &line);
    if (line.failed) {
        buffer_deinit(&line);
        hook->dropped++;
        return;
    }
    if (hook->queued == HOOK_MAX_QUEUED) {
        struct buffer oldest = oldest_take(hook);
        buffer_deinit(&oldest);
        hook->dropped++;
        complaint_raise(&hook->overflow,
                        "alerts: %d findings wait for the command, so the oldest are dropped",
                        HOOK_MAX_QUEUED);
    }
    hook->queue[hook->queued++] = line;
    timer_start(hook->timer, 0);
}

uint64_t hook_dropped(const struct hook *hook)
{
    return hook->dropped;
}

json_t *hook_status(const struct hook *hook, bool is_trusted)
{
    struct error reason = hook->failure;
    if (!is_trusted)
        reason.message[hook->public_length] = '\0';
    return json_pack(
        "{ss so so so sI sI sI sI}", "state", reason.message[0] ? "failed" : "active", "reason",
        json_from_text(reason.message), "path", json_from_text(hook->options.argv[0]), "user",
        json_text_or_null(hook->options.login.name), "succeeded", (json_int_t)hook->succeeded,
        "failed", (json_int_t)hook->failed, "queued",
        (json_int_t)hook->queued + (hook->running.pid != 0), "dropped", (json_int_t)hook->dropped);
}
