#include "agent/capabilities.h"

#include <netinet/in.h>
#include <string.h>

#include "host/privileges.h"
#include "host/tracefs.h"

/* The rings; and the environment, the root and the job ad of other users' processes. */
#define FOR_JOBS (PRIVILEGE(IPC_LOCK) | PRIVILEGE(SYS_PTRACE) | PRIVILEGE(DAC_READ_SEARCH))
#define FOR_COMMAND (PRIVILEGE(SETUID) | PRIVILEGE(SETGID) | PRIVILEGE(KILL))

static bool port_is_low(const struct endpoint *endpoint)
{
    /* The port is in the same place for IPv6. */
    const struct sockaddr_in *address = (const void *)&endpoint->address;
    return endpoint->size > 0 && ntohs(address->sin_port) < IPPORT_RESERVED;
}

static struct capability_need need_if(bool is_on, const char *use, uint64_t set)
{
    return is_on ? (struct capability_need){.use = use, .set = set} : (struct capability_need){0};
}

static struct capability_need need_of_folder(const char *path, size_t length, bool is_foreign)
{
    return (struct capability_need){"writing in ", path, (int)length,
                                    is_foreign ? PRIVILEGE(DAC_OVERRIDE) : 0};
}

static struct capability_need need_of_file(const char *path, bool is_foreign)
{
    const char *slash = strrchr(path, '/');
    return need_of_folder(path, slash && slash > path ? (size_t)(slash - path) : strlen(path),
                          is_foreign);
}

struct capability_needs capabilities_needed(const struct setup *setup,
                                            struct foreign_folders foreign)
{
    const struct config *config = setup->config;
    bool has_jobs = config->jobs.is_enabled;
    bool must_mount = has_jobs && tracefs_needs_mounting(setup->node->mounts.tracefs);
    return (struct capability_needs){{
        need_if(true, "counting", privileges_for_perf()),
        need_if(setup->profile == PROFILE_ON || setup->wall.threads_per_tick, "a profile",
                privileges_for_profiler()),
        need_if(has_jobs, "counting for jobs", FOR_JOBS | (must_mount ? PRIVILEGE(SYS_ADMIN) : 0)),
        need_if(config->alerts.is_enabled && config->hook.argv[0], "an alert command", FOR_COMMAND),
        need_if(port_is_low(&config->prometheus.listen), "a port below 1024",
                PRIVILEGE(NET_BIND_SERVICE)),
        need_of_folder(config->state_dir, strlen(config->state_dir), foreign.state),
        need_of_folder(config->spool.dir, strlen(config->spool.dir), foreign.spool),
        need_of_file(config->prometheus.textfile, foreign.textfile),
        need_of_file(config->socket, foreign.socket),
    }};
}

uint64_t capabilities_sum(const struct capability_needs *needs)
{
    uint64_t sum = 0;
    for (size_t i = 0; i < ARRAY_SIZE(needs->each); i++)
        sum |= needs->each[i].set;
    return sum;
}

int capabilities_fit_any(struct error *err)
{
    return privileges_keep(privileges_for_profiler() | FOR_JOBS | FOR_COMMAND |
                               PRIVILEGE(SYS_ADMIN) | PRIVILEGE(NET_BIND_SERVICE) |
                               PRIVILEGE(DAC_OVERRIDE),
                           err);
}

static bool is_same_setting(const struct capability_need *old, const struct capability_need *next)
{
    return old->use && old->folder_length == next->folder_length &&
           (!old->folder || strncmp(old->folder, next->folder, (size_t)old->folder_length) == 0);
}

static int need_refuse(const struct capability_need *need, uint64_t dropped, struct error *err)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    privileges_describe(need->set & dropped, &names);
    return error_set(err, -EPERM,
                     "%s%.*s takes %s, which the agent gave up when it started; that needs a "
                     "restart%s",
                     need->use, MIN(need->folder_length, 200), need->folder ? need->folder : "",
                     buffer_text(&names),
                     need->folder ? ", or a folder that the agent's user owns and may write" : "");
}

int capabilities_check(const struct capability_needs *old, const struct capability_needs *next,
                       uint64_t dropped, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(next->each); i++)
        if (next->each[i].set & dropped && !is_same_setting(&old->each[i], &next->each[i]))
            return need_refuse(&next->each[i], dropped, err);
    return 0;
}

json_t *capabilities_status(void)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    privileges_describe(privileges_held(), &names);
    return json_from_text(buffer_text(&names));
}
