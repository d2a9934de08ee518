#include "host/file.h"
#include "profiler/wall/look.h"
#include "profiler/wall/wall.h"

int wall_check_access(pid_t pid, struct error *err)
{
    int status = look_try(pid, pid);
    if (status != -EACCES && status != -EPERM)
        return 0;
    int64_t scope = 0;
    file_read_integer(&scope, "/proc/sys/kernel/yama/ptrace_scope");
    /* Another user's file cannot even be opened. */
    if (status == -EACCES || scope == 0)
        return error_set(err, -EACCES,
                         "cannot see where process %d waits: it is another user's, or has "
                         "privileges; that takes root, with CAP_SYS_PTRACE",
                         pid);
    const char *remedy = scope == 1   ? "record it as root, or start it with `record -- COMMAND`"
                         : scope == 2 ? "record it as root, with CAP_SYS_PTRACE"
                                      : "at that level nobody may";
    return error_set(err, -EACCES,
                     "cannot see where process %d waits, as kernel.yama.ptrace_scope is %d; %s",
                     pid, (int)scope, remedy);
}
