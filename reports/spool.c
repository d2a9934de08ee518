#include "reports/spool.h"

#include <malloc.h>

#include "base/log.h"
#include "host/clock.h"
#include "host/node_name.h"
#include "host/worker.h"
#include "model/backlog.h"
#include "model/waits.h"
#include "reports/spool_folder.h"

#define PATIENCE_NS (10 * NS_PER_SEC)
#define LAST_WAIT_NS (NS_PER_SEC / 2)

enum {
    MAX_EXPORT_BYTES = 64 << 20, /* a file is made in memory */
};

/* All that the worker touches. */
struct task {
    struct spool_folder folder;
    const struct window *window; /* the first of the backlog, or NULL for a look at the folder */
    int status;
    struct error err;
};

struct spool {
    struct spool_options options;
    struct worker *worker;
    struct event *task_done;
    struct task task;
    int64_t written_by_ns;   /* 0 until it is wound up */
    int64_t task_started_ns; /* 0 while the worker is idle */
    struct backlog backlog;
    struct complaint trouble;
    uint64_t written;
    uint64_t dropped;
    int64_t file_count, bytes; /* as of the last task; negative if they are not known */
};

static bool has_cpu_samples(const struct window *window)
{
    return window && window->profile && profile_total(window->profile).samples > 0;
}

static bool has_samples(const struct window *window)
{
    return has_cpu_samples(window) || (window && window->wall);
}

static int window_export(const struct spool_folder *folder, const struct window *window,
                         const struct profile *profile, struct buffer *out, struct error *err)
{
    CLEANUP(free) struct job *jobs = calloc(window->usage_count + 1, sizeof *jobs);
    if (!jobs)
        return error_no_memory(err);
    struct export_subject subject = {
        .profile = profile,
        .start = window->start,
        .seconds = profile_is_wall(profile) ? window->wall_seconds : window->seconds,
        .host = folder->host,
        .jobs = jobs,
        .is_by_weight = profile_is_wall(profile),
        .max_bytes = MAX_EXPORT_BYTES,
    };
    for (size_t i = 0; i < window->usage_count; i++)
        if (run_is_job(window->usages[i].job.run))
            jobs[subject.job_count++] = window->usages[i].job;
    int status = export_write(folder->options.format, &subject, out);
    if (status == -EFBIG)
        return error_set(err, status, "a window's stacks take over %d MB when spelled out",
                         MAX_EXPORT_BYTES >> 20);
    return status < 0 ? error_no_memory(err) : 0;
}

static int window_write(struct spool_folder *folder, const struct window *window, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status =
        has_cpu_samples(window) ? window_export(folder, window, window->profile, &content, err) : 0;
    int64_t start = window ? window->start : clock_wall_ns() / NS_PER_SEC;
    return status < 0 ? status : spool_folder_add(folder, start, &content, err);
}

static int wall_write(struct spool_folder *folder, const struct window *window, struct error *err)
{
    CLEANUP(profile_destroy) struct profile *refined = waits_select(window->wall, STATES_ALL, NULL);
    CLEANUP(buffer_deinit) struct buffer content = {0};
    int status =
        refined ? window_export(folder, window, refined, &content, err) : error_no_memory(err);
    return status < 0 ? status : spool_folder_add_wall(folder, window->start, &content, err);
}

/* The one function here that the worker calls. */
static void task_run(void *context)
{
    struct task *task = context;
    task->status = window_write(&task->folder, task->window, &task->err);
    if (task->status == 0 && task->window && task->window->wall)
        task->status = wall_write(&task->folder, task->window, &task->err);
    malloc_trim(0); /* or the largest file so far would set the resident size for good */
}

static void task_start(struct spool *spool, const struct window *window)
{
    spool->task.window = window;
    spool->task_started_ns = clock_monotonic_ns();
    worker_start(spool->worker);
}

static void task_finish(struct spool *spool)
{
    const struct task *task = &spool->task;
    bool was_due = has_samples(task->window);
    if (task->window)
        backlog_pop(&spool->backlog);
    spool->task_started_ns = 0;
    spool->file_count = task->folder.listed_ns ? (int64_t)task->folder.count : -1;
    spool->bytes = task->folder.listed_ns ? task->folder.bytes : -1;
    *(task->status < 0 ? &spool->dropped : &spool->written) += was_due;
    if (task->status < 0)
        complaint_raise(&spool->trouble, "spool: %s", task->err.message);
    /* Not before it has caught up, or a slow mount would be news with every window. */
    else if (was_due && spool->backlog.count == 0)
        complaint_clear(&spool->trouble, "spool: writing to %s again", spool->options.dir);
}

/* False if the worker is still at it by the deadline. */
static bool task_await(struct spool *spool, int64_t deadline_ns)
{
    if (spool->task_started_ns && worker_wait(spool->worker, deadline_ns))
        task_finish(spool);
    return spool->task_started_ns == 0;
}

static void spool_proceed(struct spool *spool)
{
    if (task_await(spool, 0) && spool->backlog.count > 0)
        task_start(spool, spool->backlog.windows[0]);
}

static void on_task_done(int fd UNUSED, short what UNUSED, void *spool)
{
    spool_proceed(spool);
}

static int spool_start(struct spool *spool, struct event_base *loop, struct error *err)
{
    /*
     * Closing any copy of a file's descriptor may wait for its mount, and starting a profiler
     * would make and close one.
     */
    struct worker_options options = {"spool", task_run, &spool->task, .has_own_descriptors = true};
    int status = worker_create(&options, &spool->worker, err);
    if (status < 0)
        return status;
    spool->task_done =
        event_new(loop, worker_fd(spool->worker), EV_READ | EV_PERSIST, on_task_done, spool);
    if (!spool->task_done || event_add(spool->task_done, NULL) < 0)
        return error_no_memory(err);
    task_start(spool, NULL);
    return 0;
}

int spool_create(struct event_base *loop, const struct spool_options *options, struct spool **out,
                 struct error *err)
{
    struct spool *spool = calloc(1, sizeof *spool);
    if (!spool)
        return error_no_memory(err);
    spool->options = *options;
    spool->file_count = spool->bytes = -1;
    backlog_init(&spool->backlog, SPOOL_QUEUE_WINDOWS, SPOOL_QUEUE_BYTES);
    spool_folder_init(&spool->task.folder, options, node_name_read().text);
    int status = spool_start(spool, loop, err);
    if (status < 0)
        spool_destroy(spool);
    else
        *out = spool;
    return status;
}

static bool is_hung(const struct spool *spool)
{
    return spool->task_started_ns && clock_monotonic_ns() - spool->task_started_ns >= PATIENCE_NS;
}

void spool_wind_up(struct spool *spool)
{
    if (!spool->written_by_ns)
        spool->written_by_ns = clock_monotonic_ns() + LAST_WAIT_NS;
}

void spool_destroy(struct spool *spool)
{
    if (!spool)
        return;
    if (spool->task_done)
        event_free(spool->task_done);
    spool_wind_up(spool);
    int64_t deadline_ns = is_hung(spool) ? 0 : spool->written_by_ns;
    /* None is begun near the deadline, since the exit would cut it short. */
    while (task_await(spool, deadline_ns) && spool->backlog.count > 0 &&
           clock_monotonic_ns() < deadline_ns - LAST_WAIT_NS / 2)
        task_start(spool, spool->backlog.windows[0]);
    if (spool->backlog.count > 0)
        log_warning("spool: stopping; windows not written: %zu", spool->backlog.count);
    if (spool->task_started_ns)
        return; /* the worker may yet wake up and use its task */
    backlog_deinit(&spool->backlog);
    worker_destroy(spool->worker);
    spool_folder_deinit(&spool->task.folder);
    free(spool);
}

static struct error slowness_explain(const struct spool *spool)
{
    struct error err;
    error_format(&err, 0, "%s hangs or is too slow; check its mount", spool->options.dir);
    return err;
}

void spool_publish(struct spool *spool, const struct window *window)
{
    /* One with no samples is only a chance to apply the age cap. */
    size_t dropped = 0;
    if (has_samples(window) || spool->backlog.count == 0)
        dropped = backlog_push(&spool->backlog, window);
    spool->dropped += dropped;
    spool_proceed(spool);
    if (dropped > 0 || is_hung(spool))
        complaint_raise(&spool->trouble, "spool: %s", slowness_explain(spool).message);
}

const char *spool_dir(const struct spool *spool)
{
    return spool->options.dir;
}

uint64_t spool_dropped(const struct spool *spool)
{
    return spool->dropped;
}

static json_t *count_if_known(int64_t count)
{
    return count < 0 ? json_null() : json_integer(count);
}

json_t *spool_status(const struct spool *spool)
{
    struct error slowness = slowness_explain(spool);
    const char *reason = is_hung(spool) ? slowness.message : complaint_cause(&spool->trouble);
    return json_pack("{ss so so so so sI sI sI}", "state", reason[0] ? "failed" : "active",
                     "reason", json_from_text(reason), "dir", json_from_text(spool->options.dir),
                     "files", count_if_known(spool->file_count), "bytes",
                     count_if_known(spool->bytes), "written", (json_int_t)spool->written, "queued",
                     (json_int_t)spool->backlog.count, "dropped", (json_int_t)spool->dropped);
}
