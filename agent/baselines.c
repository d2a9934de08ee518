#include "agent/baselines.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/loop.h"
#include "base/log.h"
#include "history/archive_files.h"
#include "host/file.h"
#include "host/worker.h"

#define EDGE_PATIENCE_NS NS_PER_SEC /* at the start and at a stop */
#define DISK_PATIENCE_NS (3 * NS_PER_SEC)

enum {
    MAX_FILE_BYTES = 32 << 20
};

enum step {
    STEP_READ,
    STEP_SET_ASIDE,
    STEP_WRITE,
    STEP_UNLOCK,
};

/* The worker's, while it is busy. It only reads `path`. */
struct task {
    char path[PATH_MAX];
    int lock_fd; /* among the worker's own descriptors */
    enum step step;
    struct buffer bytes;
    int status;
    struct error err;
};

struct baselines {
    struct baselines_owner owner;
    struct worker *worker;
    struct event *done;
    struct task task;
    bool is_busy;
    bool is_wanted; /* a save */
    bool is_ours;   /* the file may be written */
    int trouble;
    struct complaint complaint;
    struct error damage; /* what was wrong with the file that was read */
    int64_t saved_at;    /* epoch seconds */
};

static int lock_hold(struct task *task)
{
    struct stat info;
    /* The folder may have been removed, and then our lock keeps nobody out. */
    if (task->lock_fd >= 0 && fstat(task->lock_fd, &info) == 0 && info.st_nlink > 0)
        return 0;
    fd_close(&task->lock_fd);
    int fd = files_lock(task->path, &task->err);
    if (fd == -EWOULDBLOCK)
        return error_set(&task->err, fd,
                         "another agent keeps %s; this one takes over when that has gone",
                         task->path);
    task->lock_fd = MAX(fd, -1);
    return MIN(fd, 0);
}

/* The lock makes us the only writer. */
static int state_write(struct task *task)
{
    int status = file_replace(task->path, &task->bytes, FILE_SYNCED);
    return status < 0 ? error_errno(&task->err, status, "cannot write %s", task->path) : 0;
}

static int state_read(struct task *task)
{
    int status = file_read(task->path, MAX_FILE_BYTES, &task->bytes);
    if (status == -ENOENT)
        return -ENODATA;
    return status < 0 ? error_errno(&task->err, status, "cannot read %s", task->path) : 0;
}

static void task_run(void *context)
{
    struct task *task = context;
    if (task->step == STEP_UNLOCK)
        fd_close(&task->lock_fd);
    else if ((task->status = lock_hold(task)) < 0)
        return;
    else if (task->step == STEP_SET_ASIDE)
        task->status = files_set_aside(task->path, &task->err);
    else
        task->status = task->step == STEP_READ ? state_read(task) : state_write(task);
}

static void step_start(struct baselines *baselines, enum step step)
{
    baselines->task.step = step;
    baselines->is_busy = true;
    if (step == STEP_WRITE)
        baselines->owner.encode(baselines->owner.context, &baselines->task.bytes);
    worker_start(baselines->worker);
    timer_start(baselines->done, DISK_PATIENCE_NS);
}

static void trouble_note(struct baselines *baselines, int status, const struct error *err)
{
    baselines->trouble = status;
    if (status == -EWOULDBLOCK)
        baselines->is_ours = false;
    if (status < 0)
        complaint_raise(&baselines->complaint, "alerts: baselines are only in memory: %s",
                        err->message);
    else
        complaint_clear(&baselines->complaint, "alerts: baselines are kept in %s again",
                        baselines->task.path);
}

/* Returns whether the file is damaged. */
static bool read_finish(struct baselines *baselines)
{
    struct task *task = &baselines->task;
    if (task->status == 0) {
        task->status = baselines->owner.restore(baselines->owner.context, &task->bytes, &task->err);
        if (task->status == -EPROTO)
            error_prepend(&task->err, "%s is left untouched until you move it away", task->path);
    }
    if (task->status == -EBADMSG || task->status == -EFBIG) {
        baselines->damage = task->err;
        return true;
    }
    baselines->is_ours = task->status == 0 || task->status == -ENODATA;
    trouble_note(baselines, baselines->is_ours ? 0 : task->status, &task->err);
    return false;
}

static void set_aside_finish(struct baselines *baselines)
{
    struct task *task = &baselines->task;
    baselines->is_ours = task->status == 0;
    if (baselines->is_ours)
        log_warning("alerts: %s is damaged (%s), so baselines are learnt anew; it is now %s",
                    task->path, baselines->damage.message, task->err.message);
    else
        error_prepend(&task->err, "%s is damaged", task->path);
    trouble_note(baselines, task->status, &task->err);
}

static void step_finish(struct baselines *baselines)
{
    struct task *task = &baselines->task;
    baselines->is_busy = false;
    event_del(baselines->done);
    bool is_damaged = task->step == STEP_READ && read_finish(baselines);
    if (task->step == STEP_SET_ASIDE)
        set_aside_finish(baselines);
    if (task->step == STEP_WRITE) {
        trouble_note(baselines, task->status, &task->err);
        if (task->status == 0)
            baselines->saved_at = clock_wall_ns() / NS_PER_SEC;
    }
    buffer_deinit(&task->bytes);
    task->bytes = (struct buffer){0};
    if (is_damaged)
        step_start(baselines, STEP_SET_ASIDE);
    else if (baselines->is_wanted && baselines->is_ours)
        baselines_save(baselines);
}

static void delay_note(struct baselines *baselines)
{
    struct error err;
    error_format(&err, 0, "the disk of %s does not answer", baselines->task.path);
    trouble_note(baselines, -ETIMEDOUT, &err);
}

static void on_done(int fd UNUSED, short what, void *context)
{
    struct baselines *baselines = context;
    if (worker_wait(baselines->worker, 0))
        step_finish(baselines);
    else if (what & EV_TIMEOUT)
        delay_note(baselines);
}

/* Returns whether the worker is idle. */
static bool steps_await(struct baselines *baselines, int64_t deadline_ns)
{
    while (baselines->is_busy && worker_wait(baselines->worker, deadline_ns))
        step_finish(baselines);
    if (baselines->is_busy)
        delay_note(baselines);
    return !baselines->is_busy;
}

int baselines_create(struct event_base *loop, const char *state_dir, struct baselines_owner owner,
                     struct baselines **out, struct error *err)
{
    CLEANUP(free) struct baselines *baselines = calloc(1, sizeof *baselines);
    if (!baselines)
        return error_no_memory(err);
    baselines->owner = owner;
    struct task *task = &baselines->task;
    task->lock_fd = -1;
    snprintf(task->path, sizeof task->path, "%s/" BASELINES_FILE_NAME, state_dir);
    struct worker_options options = {"baselines", task_run, task, .has_own_descriptors = true};
    int status = worker_create(&options, &baselines->worker, err);
    if (status < 0)
        return status;
    baselines->done =
        event_new(loop, worker_fd(baselines->worker), EV_READ | EV_PERSIST, on_done, baselines);
    if (!baselines->done) {
        worker_destroy(baselines->worker);
        return error_no_memory(err);
    }
    step_start(baselines, STEP_READ);
    steps_await(baselines, clock_monotonic_ns() + EDGE_PATIENCE_NS);
    *out = TAKE(baselines);
    return 0;
}

void baselines_destroy(struct baselines *baselines)
{
    if (!baselines)
        return;
    bool is_hung = baselines->is_busy && baselines->trouble == -ETIMEDOUT;
    int64_t deadline_ns = is_hung ? 0 : clock_monotonic_ns() + EDGE_PATIENCE_NS;
    if (baselines->is_ours)
        baselines_save(baselines);
    if (steps_await(baselines, deadline_ns))
        step_start(baselines, STEP_UNLOCK);
    bool is_idle = steps_await(baselines, deadline_ns + 100 * NS_PER_MS);
    event_free(baselines->done);
    if (!is_idle)
        return; /* the worker may yet wake up and use its task */
    worker_destroy(baselines->worker);
    free(baselines);
}

void baselines_save(struct baselines *baselines)
{
    baselines->is_wanted = baselines->is_busy || !baselines->is_ours;
    if (!baselines->is_busy)
        step_start(baselines, baselines->is_ours ? STEP_WRITE : STEP_READ);
}

json_t *baselines_status(const struct baselines *baselines)
{
    const char *state = baselines->is_ours ? "active" : "starting";
    if (baselines->trouble < 0)
        state = baselines->trouble == -EWOULDBLOCK ? "standby" : "failed";
    return json_pack("{ss so so so}", "state", state, "reason",
                     json_from_text(complaint_cause(&baselines->complaint)), "path",
                     json_from_text(baselines->task.path), "saved_at",
                     baselines->saved_at ? json_integer(baselines->saved_at) : json_null());
}
