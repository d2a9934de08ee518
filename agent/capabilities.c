#include "agent/capabilities.h"

#include <netinet/in.h>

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

uint64_t capabilities_needed(const struct setup *setup, bool has_foreign_folder)
{
    const struct config *config = setup->config;
    bool has_jobs = config->jobs.is_enabled;
    const struct {
        bool is_needed;
        uint64_t set;
    } parts[] = {
        {true, privileges_for_perf()},
        {setup->profile == PROFILE_ON || setup->wall.threads_per_tick, privileges_for_profiler()},
        {has_jobs, FOR_JOBS},
        {has_jobs && tracefs_needs_mounting(setup->node->mounts.tracefs), PRIVILEGE(SYS_ADMIN)},
        {config->alerts.is_enabled && config->hook.argv[0], FOR_COMMAND},
        {port_is_low(&config->prometheus.listen), PRIVILEGE(NET_BIND_SERVICE)},
        {has_foreign_folder, PRIVILEGE(DAC_OVERRIDE)},
    };
    uint64_t needed = 0;
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        needed |= parts[i].is_needed ? parts[i].set : 0;
    return needed;
}

int capabilities_fit_any(struct error *err)
{
    return privileges_keep(privileges_for_profiler() | FOR_JOBS | FOR_COMMAND |
                               PRIVILEGE(SYS_ADMIN) | PRIVILEGE(NET_BIND_SERVICE) |
                               PRIVILEGE(DAC_OVERRIDE),
                           err);
}

int capabilities_check(uint64_t needed, uint64_t dropped, struct error *err)
{
    if (!(needed & dropped))
        return 0;
    CLEANUP(buffer_deinit) struct buffer names = {0};
    privileges_describe(needed & dropped, &names);
    return error_set(err, -EPERM,
                     "it needs a restart of the agent, which gave up %s as its first config did "
                     "without",
                     buffer_text(&names));
}

json_t *capabilities_status(void)
{
    CLEANUP(buffer_deinit) struct buffer names = {0};
    privileges_describe(privileges_held(), &names);
    return json_from_text(buffer_text(&names));
}
