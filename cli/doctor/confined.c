/* The checks that read users' programs run in a child, confined as the profiler is. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "cli/doctor/checks.h"
#include "host/privileges.h"
#include "host/process.h"
#include "host/sandbox.h"

static void sandbox_check(json_t *report)
{
    struct error err;
    if (privileges_confine_profiler(&err) < 0 || sandbox_enter(&err) < 0)
        report_add(report, "seccomp", VERDICT_WARN,
                   "the profiler may make any system call: %s; it takes a kernel with "
                   "CONFIG_SECCOMP_FILTER, and no outer filter that refuses `seccomp`",
                   err.message);
    else
        report_add(report, "seccomp", VERDICT_OK,
                   "the profiler's filter loads, and the checks of the profile ran under it");
}

__attribute__((noreturn)) static void child_run(const struct setup *setup, int to_fd)
{
    json_t *report = json_array();
    if (setup->profile != PROFILE_OFF)
        sandbox_check(report);
    check_profile(setup, report);
    check_java(setup, report);
    _exit(json_dumpfd(report, to_fd, JSON_COMPACT) < 0);
}

void check_confined(const struct setup *setup, json_t *report)
{
    int ends[2] = {-1, -1};
    signal(SIGCHLD, SIG_DFL);
    pid_t pid = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (pid == 0)
        child_run(setup, ends[1]);
    struct error err;
    error_format(&err, last_errno(), "cannot be started");
    fd_close(&ends[1]);
    CLEANUP(json_decref) json_t *found = pid > 0 ? json_loadfd(ends[0], 0, NULL) : NULL;
    fd_close(&ends[0]);
    int wait_status;
    if (pid > 0 && waitpid(pid, &wait_status, 0) == pid)
        error_format(&err, 0, "%s", process_describe_exit(wait_status).text);
    if (json_array_extend(report, found) < 0)
        report_add(report, "sampling", VERDICT_FAIL, "the process that tries it %s", err.message);
}
