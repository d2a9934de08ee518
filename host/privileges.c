#include "host/privileges.h"

#include <sched.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "host/file.h"

DEFINE_CLEANUP(cap_free, cap_t)

static bool set_has(cap_t set, cap_value_t capability, cap_flag_t flag)
{
    cap_flag_value_t value = CAP_CLEAR;
    return set && cap_get_flag(set, capability, flag, &value) == 0 && value == CAP_SET;
}

bool privileges_have(int capability)
{
    CLEANUP(cap_free) cap_t held = cap_get_proc();
    return set_has(held, capability, CAP_EFFECTIVE);
}

/* CAP_PERFMON came with Linux 5.8, and does not open Debian's paranoid level 3. */
static bool perf_needs_admin(cap_t held)
{
    int64_t paranoid = 2;
    file_read_integer(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
    return paranoid > 2 || !set_has(held, CAP_PERFMON, CAP_PERMITTED);
}

static void keep_if_held(cap_t kept, cap_t held, cap_value_t capability)
{
    if (!set_has(held, capability, CAP_PERMITTED))
        return;
    cap_set_flag(kept, CAP_PERMITTED, 1, &capability, CAP_SET);
    cap_set_flag(kept, CAP_EFFECTIVE, 1, &capability, CAP_SET);
}

int privileges_confine_profiler(struct error *err)
{
    static const cap_value_t needed[] = {
        CAP_PERFMON,            /* node-wide events */
        CAP_IPC_LOCK,           /* their rings */
        CAP_SYS_PTRACE,         /* /proc/PID/maps, exe and root */
        CAP_CHECKPOINT_RESTORE, /* /proc/PID/map_files */
        CAP_DAC_READ_SEARCH,    /* binaries in private folders */
        CAP_SYSLOG,             /* addresses in kallsyms */
    };
    /* This takes CAP_SYS_ADMIN, and we do without where it is refused. */
    (void)unshare(CLONE_NEWNET);

    CLEANUP(cap_free) cap_t held = cap_get_proc();
    CLEANUP(cap_free) cap_t kept = cap_init();
    if (!held || !kept)
        return error_no_memory(err);
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++)
        keep_if_held(kept, held, needed[i]);
    if (perf_needs_admin(held))
        keep_if_held(kept, held, CAP_SYS_ADMIN);
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 || cap_set_proc(kept) < 0)
        return error_errno(err, last_errno(), "cannot drop privileges");
    return 0;
}
