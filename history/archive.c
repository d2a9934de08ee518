#include "history/archive.h"

#include <sys/queue.h>

#include "base/log.h"
#include "history/archive_allowance.h"
#include "history/archive_task.h"
#include "host/clock.h"
#include "host/worker.h"
#include "model/backlog.h"

/* Without a file, windows are stored in batches: waking the store costs more than a window does. */
enum {
    BATCH_WINDOWS = 10,
    BATCH_BYTES = 128 << 10,
};

#define FIRST_RETRY_NS (NS_PER_SEC / 4)
#define LAST_RETRY_NS (60 * NS_PER_SEC)

struct pending {
    TAILQ_ENTRY(pending) link;
    struct inquiry inquiry; /* its `done` is NULL once nobody waits for the answer */
    uint64_t window_count;  /* when it was asked */
    int64_t deadline_ns;
};

struct archive {
    struct history_options options;
    int64_t patience_ns;
    struct worker *worker;
    struct event *task_done;
    struct event *timer;
    struct task task;
    int64_t task_started_ns;
    struct complaint hang;
    struct vault_report report; /* as of the last task */

    struct backlog backlog;
    uint64_t window_count;
    uint64_t dropped;
    uint64_t missed; /* dropped since one was last stored */
    int64_t retry_delay_ns;
    int64_t retry_ns;
    bool is_askers_turn;

    TAILQ_HEAD(, pending) waiting; /* the oldest first */
    struct pending *served;
    struct allowance allowance;
};

static void task_start(struct archive *archive, enum task_kind kind)
{
    if (kind == TASK_APPEND || kind == TASK_SPILL)
        task_hold(&archive->task, archive->backlog.windows[0]);
    for (size_t i = 0; kind == TASK_BATCH && i < archive->backlog.count; i++)
        task_hold(&archive->task, archive->backlog.windows[i]);
    archive->task.kind = kind;
    archive->task.max_bytes = archive->options.max_bytes;
    archive->task_started_ns = clock_monotonic_ns();
    archive->is_askers_turn = kind != TASK_ANSWER;
    worker_start(archive->worker);
}

static void pending_destroy(struct pending *pending)
{
    json_decref(pending->inquiry.request);
    window_release(pending->inquiry.open);
    window_release(pending->inquiry.closing);
    free(pending);
}

static void pending_answer(struct pending *pending, int status, const struct message *answer,
                           const struct error *err)
{
    archive_answer_fn *done = TAKE(pending->inquiry.done);
    if (done)
        done(pending->inquiry.asker, status, answer, err);
}

static void answer_start(struct archive *archive)
{
    struct pending *pending = TAILQ_FIRST(&archive->waiting);
    while (pending && !pending->inquiry.viewer.is_trusted)
        pending = TAILQ_NEXT(pending, link);
    pending = pending ? pending : TAILQ_FIRST(&archive->waiting);
    TAILQ_REMOVE(&archive->waiting, pending, link);
    archive->served = pending;

    struct task *task = &archive->task;
    for (size_t i = 0; i < archive->backlog.count; i++)
        task_hold(task, archive->backlog.windows[i]);
    /* A window that has been stored since holds all that its stand-in did. */
    const struct inquiry *inquiry = &pending->inquiry;
    uint64_t stored_since = archive->window_count - pending->window_count;
    if (inquiry->closing && stored_since == 0)
        task_hold(task, inquiry->closing);
    if (inquiry->open && stored_since <= (inquiry->closing != NULL))
        task_hold(task, inquiry->open);
    task->question = (struct question){pending->inquiry.request, pending->inquiry.viewer,
                                       task->windows, task->window_count};
    task_start(archive, TASK_ANSWER);
}

static void answer_finish(struct archive *archive)
{
    struct task *task = &archive->task;
    struct pending *pending = TAKE(archive->served);
    if (!pending->inquiry.viewer.is_trusted)
        allowance_charge(&archive->allowance, pending->inquiry.viewer.uid, task->cpu_ns,
                         clock_monotonic_ns());
    pending_answer(pending, task->status, &task->answer, &task->err);
    pending_destroy(pending);
    message_deinit(&task->answer);
}

static void drops_count(struct archive *archive, size_t count)
{
    archive->dropped += count;
    archive->missed += count;
}

static void append_finish(struct archive *archive, int status)
{
    if (status < 0) {
        archive->retry_delay_ns =
            MIN(MAX(archive->retry_delay_ns * 2, FIRST_RETRY_NS), LAST_RETRY_NS);
        archive->retry_ns = clock_monotonic_ns() + archive->retry_delay_ns;
        return;
    }
    backlog_pop(&archive->backlog);
    archive->retry_delay_ns = 0;
    if (status == VAULT_GIVEN_UP)
        drops_count(archive, 1);
    else
        archive->missed = 0;
}

static void batch_finish(struct archive *archive)
{
    const struct task *task = &archive->task;
    struct backlog *backlog = &archive->backlog;
    /* A backlog that has overflowed meanwhile no longer has them all. */
    for (size_t i = 0; i < task->window_count && backlog->count > 0; i++)
        if (backlog->windows[0] == task->windows[i])
            backlog_pop(backlog);
    archive->missed = 0;
    drops_count(archive, (size_t)task->status);
}

/* False if the worker is still at it by the deadline. */
static bool task_finish(struct archive *archive, int64_t deadline_ns)
{
    struct task *task = &archive->task;
    if (task->kind == TASK_NONE)
        return true;
    if (!worker_wait(archive->worker, deadline_ns))
        return false;
    complaint_clear(&archive->hang, "history: %s answers again", archive->options.path);
    archive->report = task->report;
    if (task->kind == TASK_APPEND) {
        append_finish(archive, task->status);
    } else if (task->kind == TASK_SPILL) {
        backlog_pop(&archive->backlog);
        drops_count(archive, 1);
    } else if (task->kind == TASK_BATCH) {
        batch_finish(archive);
    } else if (task->kind == TASK_ANSWER) {
        answer_finish(archive);
    }
    while (task->window_count > 0)
        window_release(task->windows[--task->window_count]);
    task->kind = TASK_NONE;
    return true;
}

static bool is_hung(const struct archive *archive)
{
    return archive->hang.message[0] != '\0';
}

/* Not before the store has a first window, so that the status can tell where history begins. */
static bool is_batching(const struct archive *archive)
{
    return archive->options.max_bytes == 0 && archive->report.state == VAULT_MEMORY &&
           archive->report.extent.first != 0;
}

/* Leaves out a batch that is still being gathered, which is as safe as it will ever be. */
static size_t due_count(const struct archive *archive)
{
    const struct backlog *backlog = &archive->backlog;
    bool is_short = backlog->count < BATCH_WINDOWS && backlog->bytes < BATCH_BYTES;
    return is_batching(archive) && is_short ? 0 : backlog->count;
}

/* Windows and questions take turns, so that neither can starve the other. */
static void task_choose(struct archive *archive, int64_t now_ns)
{
    bool is_asked = !TAILQ_EMPTY(&archive->waiting);
    bool may_store = due_count(archive) > 0 && !(is_asked && archive->is_askers_turn);
    if (may_store && now_ns >= archive->retry_ns)
        task_start(archive, is_batching(archive) ? TASK_BATCH : TASK_APPEND);
    else if (may_store && backlog_is_crowded(&archive->backlog))
        task_start(archive, TASK_SPILL);
    else if (is_asked)
        answer_start(archive);
}

static int64_t next_deadline_ns(const struct archive *archive)
{
    if (archive->task.kind == TASK_NONE)
        return due_count(archive) > 0 ? archive->retry_ns : INT64_MAX;
    int64_t due_ns = is_hung(archive) ? INT64_MAX : archive->task_started_ns + archive->patience_ns;
    const struct pending *oldest = TAILQ_FIRST(&archive->waiting);
    return oldest ? MIN(due_ns, oldest->deadline_ns) : due_ns;
}

static void archive_proceed(struct archive *archive)
{
    int64_t now_ns = clock_monotonic_ns();
    if (archive->task.kind == TASK_NONE)
        task_choose(archive, now_ns);
    int64_t due_ns = next_deadline_ns(archive);
    if (due_ns == INT64_MAX) {
        event_del(archive->timer);
        return;
    }
    struct timeval delay = clock_timeval(MAX(due_ns - now_ns, 0));
    event_add(archive->timer, &delay);
}

static int hang_explain(const struct archive *archive, struct error *err)
{
    return error_set(err, -ETIMEDOUT,
                     "%s does not answer, so its disk hangs or is very slow; check the disk, or "
                     "set state_dir to a local one",
                     archive->options.path);
}

static void overdue_refuse(struct archive *archive, int64_t now_ns)
{
    struct error err = {"history has too much to do; ask again in a moment"};
    int status = is_hung(archive) ? hang_explain(archive, &err) : -EBUSY;
    if (archive->served && is_hung(archive))
        pending_answer(archive->served, status, NULL, &err);
    for (struct pending *pending = TAILQ_FIRST(&archive->waiting), *next;
         pending && (is_hung(archive) || now_ns >= pending->deadline_ns); pending = next) {
        next = TAILQ_NEXT(pending, link);
        TAILQ_REMOVE(&archive->waiting, pending, link);
        pending_answer(pending, status, NULL, &err);
        pending_destroy(pending);
    }
}

static void on_event(int fd UNUSED, short what UNUSED, void *context)
{
    struct archive *archive = context;
    int64_t now_ns = clock_monotonic_ns();
    if (!task_finish(archive, 0) && now_ns - archive->task_started_ns >= archive->patience_ns) {
        struct error cause;
        hang_explain(archive, &cause);
        complaint_raise(&archive->hang, "history: %s", cause.message);
    }
    overdue_refuse(archive, now_ns);
    archive_proceed(archive);
}

static int archive_start(struct archive *archive, struct event_base *loop, struct error *err)
{
    archive->task.vault = vault_create(&archive->options);
    if (!archive->task.vault)
        return error_no_memory(err);
    archive->report = vault_report(archive->task.vault);
    struct worker_options options = {"history", task_run, .context = &archive->task};
    int status = worker_create(&options, &archive->worker, err);
    if (status < 0)
        return status;
    archive->task_done =
        event_new(loop, worker_fd(archive->worker), EV_READ | EV_PERSIST, on_event, archive);
    archive->timer = evtimer_new(loop, on_event, archive);
    if (!archive->task_done || !archive->timer || event_add(archive->task_done, NULL) < 0)
        return error_no_memory(err);
    task_start(archive, TASK_OPEN);
    archive_proceed(archive);
    return 0;
}

int archive_create(struct event_base *loop, const struct history_options *options,
                   int64_t patience_ns, struct archive **out, struct error *err)
{
    struct archive *archive = calloc(1, sizeof *archive);
    if (!archive)
        return error_no_memory(err);
    archive->options = *options;
    archive->patience_ns = patience_ns;
    backlog_init(&archive->backlog, ARCHIVE_QUEUE_WINDOWS, ARCHIVE_QUEUE_BYTES);
    TAILQ_INIT(&archive->waiting);
    int status = archive_start(archive, loop, err);
    if (status < 0)
        archive_destroy(archive);
    else
        *out = archive;
    return status;
}

/* Stores what it can and closes the file. False if the worker is still at it. */
static bool archive_drain(struct archive *archive)
{
    int64_t deadline_ns = clock_monotonic_ns() + (is_hung(archive) ? 0 : archive->patience_ns / 2);
    bool is_idle = task_finish(archive, deadline_ns);
    archive->retry_delay_ns = 0;
    while (is_idle && archive->backlog.count > 0 && archive->retry_delay_ns == 0 &&
           clock_monotonic_ns() < deadline_ns) {
        task_start(archive, TASK_APPEND);
        is_idle = task_finish(archive, deadline_ns);
    }
    if (archive->backlog.count > 0 && archive->report.state != VAULT_STANDBY)
        log_warning("history: stopping; windows not stored: %zu", archive->backlog.count);
    if (is_idle)
        task_start(archive, TASK_CLOSE);
    return task_finish(archive, deadline_ns);
}

void archive_destroy(struct archive *archive)
{
    if (!archive)
        return;
    if (archive->task_done)
        event_free(archive->task_done);
    if (archive->timer)
        event_free(archive->timer);
    if (archive->served)
        archive->served->inquiry.done = NULL;
    for (struct pending *pending = TAILQ_FIRST(&archive->waiting), *next; pending; pending = next) {
        next = TAILQ_NEXT(pending, link);
        pending_destroy(pending);
    }
    bool is_idle = !archive->worker || archive_drain(archive);
    backlog_deinit(&archive->backlog);
    if (!is_idle)
        return; /* the worker may yet wake up and use its task */
    worker_destroy(archive->worker);
    vault_destroy(archive->task.vault);
    free(archive->task.running);
    free(archive);
}

size_t archive_take_running(struct archive *archive, struct job **out)
{
    struct task *task = &archive->task;
    bool is_idle = task_finish(archive, clock_monotonic_ns() + NS_PER_SEC);
    *out = is_idle ? TAKE(task->running) : NULL;
    size_t count = *out ? task->running_count : 0;
    archive_proceed(archive);
    return count;
}

void archive_resize(struct archive *archive, int64_t max_bytes)
{
    /* The first window is in use if it is being appended. A batch copes without its windows. */
    while (max_bytes > 0 && is_batching(archive) && archive->backlog.count > 0 &&
           archive->task.kind != TASK_APPEND)
        backlog_pop(&archive->backlog);
    archive->options.max_bytes = max_bytes;
}

void archive_store(struct archive *archive, const struct window *window)
{
    drops_count(archive, backlog_push(&archive->backlog, window));
    archive->window_count++;
    /* However long the back-off has grown, each window is worth one try. */
    archive->retry_ns = 0;
    archive_proceed(archive);
}

int archive_admit(struct archive *archive, struct viewer viewer, struct error *err)
{
    if (is_hung(archive))
        return hang_explain(archive, err);
    if (viewer.is_trusted || allowance_admit(&archive->allowance, viewer.uid, clock_monotonic_ns()))
        return 0;
    return error_set(err, -EBUSY, "too many questions to history; ask again in a few seconds");
}

void archive_ask(struct archive *archive, const struct inquiry *inquiry)
{
    struct error err;
    struct pending *pending = is_hung(archive) ? NULL : calloc(1, sizeof *pending);
    if (!pending) {
        int status = is_hung(archive) ? hang_explain(archive, &err) : error_no_memory(&err);
        inquiry->done(inquiry->asker, status, NULL, &err);
        return;
    }
    pending->inquiry = *inquiry;
    json_incref(inquiry->request);
    if (inquiry->open)
        window_retain(inquiry->open);
    if (inquiry->closing)
        window_retain(inquiry->closing);
    pending->window_count = archive->window_count;
    pending->deadline_ns = clock_monotonic_ns() + archive->patience_ns;
    TAILQ_INSERT_TAIL(&archive->waiting, pending, link);
    archive_proceed(archive);
}

void archive_forget(struct archive *archive, const void *asker)
{
    if (archive->served && archive->served->inquiry.asker == asker)
        archive->served->inquiry.done = NULL;
    for (struct pending *pending = TAILQ_FIRST(&archive->waiting), *next; pending; pending = next) {
        next = TAILQ_NEXT(pending, link);
        if (pending->inquiry.asker == asker) {
            TAILQ_REMOVE(&archive->waiting, pending, link);
            pending_destroy(pending);
        }
    }
}

uint64_t archive_unstored(const struct archive *archive)
{
    return due_count(archive) + archive->missed;
}

uint64_t archive_dropped(const struct archive *archive)
{
    return archive->dropped + archive->report.extent.dropped;
}

bool archive_has_failed(const struct archive *archive)
{
    return is_hung(archive) || archive->report.state == VAULT_FAILED;
}

json_t *archive_status(const struct archive *archive)
{
    static const char *const states[] = {
        [VAULT_STARTING] = "starting", [VAULT_ACTIVE] = "active", [VAULT_MEMORY] = "memory",
        [VAULT_STANDBY] = "standby",   [VAULT_FAILED] = "failed",
    };
    struct vault_report report = archive->report;
    if (is_hung(archive)) {
        report.state = VAULT_FAILED;
        hang_explain(archive, &report.reason);
    }
    const struct history_options *options = &archive->options;
    json_t *path = options->max_bytes ? json_from_text(options->path) : json_null();
    json_t *bytes = report.extent.bytes < 0 ? json_null() : json_integer(report.extent.bytes);
    json_t *first = report.extent.first ? json_integer(report.extent.first) : json_null();
    return json_pack("{ss so so so sI so sI sI}", "state", states[report.state], "reason",
                     json_from_text(report.reason.message), "path", path, "bytes", bytes,
                     "max_bytes", (json_int_t)options->max_bytes, "first", first, "queued",
                     (json_int_t)due_count(archive), "dropped",
                     (json_int_t)archive_dropped(archive));
}
