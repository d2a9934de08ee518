#include "model/health.h"

static const struct metric health_metrics[] = {
    {"agent_up", METRIC_GAUGE, GROUP_HEALTH, "Agent up", "",
     "1 while the agent delivers windows, else 0"},
    {"agent_age_sec", METRIC_GAUGE, GROUP_HEALTH, "Age of the last window", "seconds",
     "Time since the last window ended"},
    {"agent_cpu_pct", METRIC_GAUGE, GROUP_HEALTH, "Agent CPU", "%",
     "CPU time of the agent and its profiler, as a share of one core"},
    {"agent_sampling_pct", METRIC_GAUGE, GROUP_HEALTH, "Sampling rate", "%",
     "Share of the configured sampling rate in force; lower while the CPU budget needs it"},
    {"agent_rss_bytes", METRIC_GAUGE, GROUP_HEALTH, "Agent memory", "bytes",
     "Resident memory of the agent and its profiler, with shared pages counted in each"},
    {"agent_lost_pct", METRIC_GAUGE, GROUP_HEALTH, "Samples lost", "%",
     "Share of the profile samples lost to full rings or throttling; 100 if the profile is "
     "missing"},
    {"agent_coverage_pct", METRIC_GAUGE, GROUP_HEALTH, "Counter coverage", "%",
     "Share of the window that the least covered supported counter really counted"},
    {"agent_dropped", METRIC_COUNT, GROUP_HEALTH, "Entries dropped", "entries",
     "Entries that full tables and queues evicted or refused in the window"},
    {"agent_unstored_windows", METRIC_GAUGE, GROUP_HEALTH, "Windows not stored", "windows",
     "Windows that history has yet to store, or has given up since it last stored one; "
     "0 while its disk works"},
    {"agent_troubles", METRIC_GAUGE, GROUP_HEALTH, "Agent troubles", "troubles",
     "Parts that fail or hang, and the window's clock steps, stalls and restarts of a profiler"},
};

int catalogue_add_health(struct catalogue *catalogue, struct error *err)
{
    for (size_t i = 0; i < ARRAY_SIZE(health_metrics); i++) {
        int status = catalogue_add(catalogue, &health_metrics[i], err);
        if (status < 0)
            return status;
    }
    return 0;
}
