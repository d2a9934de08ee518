#include "prometheus/textfile.h"

#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/text.h"
#include "host/clock.h"
#include "host/file.h"
#include "host/untrusted.h"
#include "host/worker.h"

#define PATIENCE_NS (2 * NS_PER_SEC)
#define LAST_WAIT_NS (NS_PER_SEC / 2)
#define PREFIX "prometheus: "

/* All that the worker touches. */
struct task {
    char path[PATH_MAX];
    struct page *page; /* NULL to remove the file */
    int status;
};

struct textfile {
    struct worker *worker;
    struct event *task_done;
    struct task task;
    bool is_busy;
    int64_t task_started_ns;
    bool has_next;
    struct page *next;
    struct complaint trouble;
    uint64_t written;
    uint64_t dropped;
};

/* Through no link, since the folders are often another user's. */
static int folder_open(const char *path)
{
    char folder[PATH_MAX];
    TEXT_COPY(folder, path);
    return untrusted_open_folder(dirname(folder), &(struct error){0});
}

/* A page that cannot be replaced is removed, or its numbers would pass for new ones. */
static void task_run(void *context)
{
    struct task *task = context;
    CLEANUP(close) int folder = folder_open(task->path);
    task->status = task->page ? MIN(folder, 0) : 0;
    if (folder < 0)
        return;
    char path[PATH_MAX];
    const char *slash = strrchr(task->path, '/');
    snprintf(path, sizeof path, "/proc/thread-self/fd/%d/%s", folder,
             slash ? slash + 1 : task->path);
    /* node_exporter runs as another user, and passes over the draft. */
    task->status = task->page ? file_replace(path, &task->page->text, FILE_FOR_ALL) : 0;
    if (!task->page || task->status < 0)
        unlink(path);
}

static int failure_explain(const char *path, int status, struct error *err)
{
    if (status == -ELOOP)
        return error_set(err, status,
                         "cannot write %.400s, as it has a symbolic link; give the real path",
                         path);
    return error_set(err, status, "cannot write %.400s (%s); %s", path, strerror(-status),
                     status == -ENOENT
                         ? "set `textfile` to a file in the folder of node_exporter's "
                           "--collector.textfile.directory"
                         : "let the agent write to that folder, or change `textfile`");
}

int textfile_check(const char *path, struct error *err)
{
    CLEANUP(close) int folder = folder_open(path);
    struct stat info;
    if (folder < 0 || faccessat(folder, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return failure_explain(path, folder < 0 ? folder : last_errno(), err);
    return lstat(path, &info) == 0 && S_ISDIR(info.st_mode) ? failure_explain(path, -EISDIR, err)
                                                            : 0;
}

static void task_finish(struct textfile *file)
{
    struct task *task = &file->task;
    file->is_busy = false;
    bool had_page = task->page;
    *(task->status < 0 ? &file->dropped : &file->written) += had_page;
    page_release(TAKE(task->page));
    struct error err;
    if (task->status < 0 && failure_explain(task->path, task->status, &err) < 0)
        complaint_raise(&file->trouble, PREFIX "%s", err.message);
    /* Not before it has caught up, or a slow mount would be news with every window. */
    else if (had_page && !file->has_next)
        complaint_clear(&file->trouble, PREFIX "writing %s again", task->path);
}

/* False if the worker is still at an earlier task by the deadline. */
static bool textfile_proceed(struct textfile *file, int64_t deadline_ns)
{
    if (file->is_busy && worker_wait(file->worker, deadline_ns))
        task_finish(file);
    if (file->is_busy)
        return false;
    if (file->has_next) {
        file->task.page = TAKE(file->next);
        file->has_next = false;
        file->is_busy = true;
        file->task_started_ns = clock_monotonic_ns();
        worker_start(file->worker);
    }
    return true;
}

static void on_task_done(int fd UNUSED, short what UNUSED, void *file)
{
    textfile_proceed(file, 0);
}

static int textfile_start(struct textfile *file, struct event_base *loop, struct error *err)
{
    struct worker_options options = {"textfile", task_run, &file->task,
                                     .has_own_descriptors = true};
    int status = worker_create(&options, &file->worker, err);
    if (status < 0)
        return status;
    file->task_done =
        event_new(loop, worker_fd(file->worker), EV_READ | EV_PERSIST, on_task_done, file);
    return !file->task_done || event_add(file->task_done, NULL) < 0 ? error_no_memory(err) : 0;
}

int textfile_create(struct event_base *loop, const char *path, struct textfile **out,
                    struct error *err)
{
    struct textfile *file = calloc(1, sizeof *file);
    if (!file)
        return error_no_memory(err);
    TEXT_COPY(file->task.path, path);
    int status = textfile_start(file, loop, err);
    if (status < 0)
        textfile_destroy(file);
    else
        *out = file;
    return status;
}

void textfile_destroy(struct textfile *file)
{
    if (!file)
        return;
    if (file->task_done)
        event_free(file->task_done);
    int64_t deadline_ns = clock_monotonic_ns() + LAST_WAIT_NS;
    while (file->is_busy && textfile_proceed(file, deadline_ns))
        continue;
    page_release(TAKE(file->next));
    if (file->is_busy)
        return; /* the worker may yet wake up and use its task */
    worker_destroy(file->worker);
    free(file);
}

void textfile_publish(struct textfile *file, struct page *page)
{
    textfile_proceed(file, 0);
    /* A start or a reload can make pages faster than any disk takes them. */
    if (file->has_next && clock_monotonic_ns() - file->task_started_ns >= PATIENCE_NS) {
        file->dropped++;
        complaint_raise(&file->trouble, PREFIX "%s hangs or is too slow; check its mount",
                        file->task.path);
    }
    page_release(file->next);
    file->next = page ? page_retain(page) : NULL;
    file->has_next = true;
    textfile_proceed(file, 0);
}

struct textfile_status textfile_status(const struct textfile *file)
{
    return (struct textfile_status){complaint_cause(&file->trouble), file->written, file->dropped};
}
