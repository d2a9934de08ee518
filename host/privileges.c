#include "host/privileges.h"

#include <ctype.h>
#include <grp.h>
#include <sys/capability.h>
#include <sys/prctl.h>

#include "base/cleanup.h"
#include "host/file.h"

#define FOR_NAMING                                                                                 \
    (PRIVILEGE(IPC_LOCK) |           /* the rings */                                               \
     PRIVILEGE(SYS_PTRACE) |         /* /proc/PID/maps, exe and root */                            \
     PRIVILEGE(CHECKPOINT_RESTORE) | /* /proc/PID/map_files */                                     \
     PRIVILEGE(DAC_READ_SEARCH) |    /* binaries in private folders */                             \
     PRIVILEGE(SYSLOG))              /* addresses in kallsyms */
#define FOR_LEAVING_ROOT (PRIVILEGE(SETUID) | PRIVILEGE(SETGID) | PRIVILEGE(KILL))

enum {
    SET_BITS = 64
};

DEFINE_CLEANUP(cap_free, cap_t)

static uint64_t set_read(cap_flag_t flag)
{
    CLEANUP(cap_free) cap_t held = cap_get_proc();
    uint64_t set = 0;
    for (cap_value_t capability = 0; held && capability < SET_BITS; capability++) {
        cap_flag_value_t value = CAP_CLEAR;
        cap_get_flag(held, capability, flag, &value);
        set |= (uint64_t)(value == CAP_SET) << capability;
    }
    return set;
}

uint64_t privileges_held(void)
{
    return set_read(CAP_PERMITTED);
}

bool privileges_have(int capability)
{
    return set_read(CAP_EFFECTIVE) >> capability & 1;
}

bool privileges_are_from_root(void)
{
    return geteuid() == 0 || geteuid() == PROFILER_UID;
}

/* CAP_PERFMON came with Linux 5.8, and does not open Debian's paranoid level 3. */
uint64_t privileges_for_perf(void)
{
    int64_t paranoid = 2;
    file_read_integer(&paranoid, "/proc/sys/kernel/perf_event_paranoid");
    bool needs_admin = paranoid > 2 || !(privileges_held() & PRIVILEGE(PERFMON));
    return PRIVILEGE(PERFMON) | (needs_admin ? PRIVILEGE(SYS_ADMIN) : 0);
}

uint64_t privileges_for_profiler(void)
{
    return privileges_for_perf() | FOR_NAMING | FOR_LEAVING_ROOT | PRIVILEGE(SETPCAP);
}

static void bounds_narrow(uint64_t kept)
{
    for (cap_value_t capability = 0; capability < SET_BITS; capability++)
        if (!(kept >> capability & 1))
            cap_drop_bound(capability);
}

static int sets_narrow(uint64_t kept, struct error *err)
{
    CLEANUP(cap_free) cap_t held = cap_get_proc();
    if (!held)
        return error_no_memory(err);
    for (cap_value_t capability = 0; capability < SET_BITS; capability++) {
        if (kept >> capability & 1)
            continue;
        cap_set_flag(held, CAP_PERMITTED, 1, &capability, CAP_CLEAR);
        cap_set_flag(held, CAP_INHERITABLE, 1, &capability, CAP_CLEAR);
    }
    cap_fill(held, CAP_EFFECTIVE, CAP_PERMITTED);
    return cap_set_proc(held) < 0 ? error_errno(err, last_errno(), "cannot drop privileges") : 0;
}

int privileges_keep(uint64_t kept, struct error *err)
{
    bounds_narrow(kept);
    return sets_narrow(kept, err);
}

/*
 * Our parent has what we have. Without CAP_KILL it could not end another user, and without
 * CAP_DAC_READ_SEARCH only root can read root's programs. A user namespace may lack the ids.
 */
static void root_leave(void)
{
    uint64_t needed = FOR_LEAVING_ROOT | PRIVILEGE(DAC_READ_SEARCH);
    if (geteuid() == 0 && (privileges_held() & needed) == needed &&
        prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) == 0 && setgroups(0, NULL) == 0 &&
        setresgid(PROFILER_UID, PROFILER_UID, PROFILER_UID) == 0)
        (void)!setresuid(PROFILER_UID, PROFILER_UID, PROFILER_UID);
}

int privileges_confine_profiler(struct error *err)
{
    if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0)
        return error_errno(err, last_errno(), "cannot drop privileges");
    uint64_t kept = privileges_for_perf() | FOR_NAMING;
    bounds_narrow(kept);
    root_leave();
    return sets_narrow(kept, err);
}

void privileges_describe(uint64_t set, struct buffer *out)
{
    const char *separator = "";
    for (cap_value_t capability = 0; capability < SET_BITS; capability++) {
        char *name = set >> capability & 1 ? cap_to_name(capability) : NULL;
        if (!name)
            continue;
        for (char *letter = name; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        buffer_printf(out, "%s%s", separator, name);
        separator = ", ";
        cap_free(name);
    }
}
