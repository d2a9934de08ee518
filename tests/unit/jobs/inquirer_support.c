#include "tests/unit/jobs/inquirer_support.h"

#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host/file.h"
#include "tests/unit/jobs/layouts_support.h"
#include "tests/unit/unit.h"

void actor_list(const char *folder, pid_t pid)
{
    char path[512];
    snprintf(path, sizeof path, ".%s/cgroup.procs", folder);
    CLEANUP(buffer_deinit) struct buffer list = {0};
    file_read(path, 1 << 20, &list);
    buffer_printf(&list, "%d\n", pid);
    unit_write_file(path, list.data);
}

/* A link to sleep gives the process any name. */
pid_t actor_start(struct actor actor)
{
    const char *command = actor.command ? actor.command : "solver";
    ck_assert(symlink("/bin/sleep", command) == 0 || errno == EEXIST);
    ck_assert_int_eq(chmod(".", 0755), 0);
    int ends[2];
    ck_assert_int_eq(pipe2(ends, O_CLOEXEC), 0);
    pid_t pid = fork();
    if (pid == 0) {
        const char *const argv[] = {actor.title ? actor.title : command, "60", NULL};
        if ((actor.uid == 0 || setuid(actor.uid) == 0) && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
            execve(command, (char **)argv,
                   (char **)(actor.variables ? actor.variables : NO_VARIABLES));
        _exit(write(ends[1], "!", 1) == 1 ? 1 : 2);
    }
    close(ends[1]);
    ck_assert_int_eq(read(ends[0], &(char){0}, 1), 0);
    close(ends[0]);
    if (actor.folder)
        actor_list(actor.folder, pid);
    return pid;
}

void actor_end(pid_t pid)
{
    ck_assert_int_eq(kill(pid, SIGKILL), 0);
    ck_assert_int_eq(waitpid(pid, NULL, 0), pid);
}

uid_t some_user(void)
{
    return getuid() == 0 ? 65534 : getuid();
}

static void on_finding(const struct inquiry_finding *finding, void *context)
{
    struct desk *desk = context;
    desk->last = *finding;
    desk->count++;
}

struct desk *desk_open(const char *config)
{
    struct desk *desk = calloc(1, sizeof *desk);
    desk->loop = event_base_new();
    desk->layouts = layouts_of(config);
    struct error err = {""};
    assert_ok(
        inquirer_create(desk->loop, desk->layouts, "pods", on_finding, desk, &desk->inquirer, &err),
        &err);
    return desk;
}

void desk_close(struct desk *desk)
{
    inquirer_destroy(desk->inquirer);
    layouts_destroy(desk->layouts);
    event_base_free(desk->loop);
    free(desk);
}

void desk_await(struct desk *desk, size_t count)
{
    while (desk->count < count)
        ck_assert_int_eq(event_base_loop(desk->loop, EVLOOP_ONCE), 0);
}

struct inquiry_finding desk_ask_folder(struct desk *desk, const char *path, const struct job *known,
                                       pid_t hint)
{
    struct place place;
    ck_assert(layouts_match(desk->layouts, ".", path, &place));
    CLEANUP(free) char *mount = realpath(".", NULL);
    char folder[1024];
    snprintf(folder, sizeof folder, "%s%.*s", mount, (int)place.folder_length, path);
    struct inquiry inquiry = {.kind = INQUIRY_FOLDER,
                              .job = known ? *known : place.job,
                              .rank = place.rank,
                              .folder = folder,
                              .pid = hint};
    ck_assert_int_eq(inquirer_ask(desk->inquirer, &inquiry), 0);
    desk_await(desk, desk->count + 1);
    ck_assert_int_eq(desk->last.kind, INQUIRY_FOLDER);
    return desk->last;
}

void desk_ask_process(struct desk *desk, pid_t pid)
{
    struct inquiry inquiry = {.kind = INQUIRY_PROCESS, .pid = pid, .time_ns = 1000 + pid};
    ck_assert_int_eq(inquirer_ask(desk->inquirer, &inquiry), 0);
}

void assert_job(const struct job *job, const char *expected)
{
    char found[512];
    snprintf(found, sizeof found, "%s|%s|%s", job->id, job->alias, job->name);
    ck_assert_str_eq(found, expected);
}
