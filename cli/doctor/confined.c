/* The checks that read users' programs run in a child, confined as the profiler is. */
#include <signal.h>
#include <string.h>

#include "cli/doctor/checks.h"
#include "host/errand.h"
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

static int checks_run(const void *context, int to_fd)
{
    const struct setup *setup = context;
    CLEANUP(json_decref) json_t *report = json_array();
    if (setup->profile != PROFILE_OFF)
        sandbox_check(report);
    check_profile(setup, report);
    check_java(setup, report);
    return json_dumpfd(report, to_fd, JSON_COMPACT) < 0 ? -EIO : 0;
}

void check_confined(const struct setup *setup, json_t *report)
{
    signal(SIGCHLD, SIG_DFL);
    struct errand errand = errand_start(checks_run, setup);
    /* A thread that hangs in a file system would keep the pipe open. */
    CLEANUP(json_decref) json_t *found = json_loadfd(errand.fd, JSON_DISABLE_EOF_CHECK, NULL);
    int ending = errand_end(&errand);
    if (json_array_extend(report, found) == 0)
        return;
    if (ending < 0)
        report_add(report, "sampling", VERDICT_FAIL, "the process that tries it failed: %s",
                   strerror(-ending));
    else
        report_add(report, "sampling", VERDICT_FAIL, "the process that tries it %s",
                   process_describe_exit(ending).text);
}
