/* What the agent costs, and what it has lost. */
#include "agent/state.h"
#include "host/clock.h"

struct process_usage health_profilers_usage(const struct agent *agent)
{
    struct process_usage child = {0};
    if (agent->profiler)
        child = profiler_link_usage(agent->profiler);
    struct process_usage wall = {0};
    if (agent->wall.link)
        wall = profiler_link_usage(agent->wall.link);
    return (struct process_usage){child.cpu_ns + wall.cpu_ns + agent->ended_cpu_ns,
                                  child.rss_bytes + wall.rss_bytes};
}

static struct process_usage with_profilers(const struct agent *agent, struct process_usage own)
{
    struct process_usage others = health_profilers_usage(agent);
    return (struct process_usage){own.cpu_ns + others.cpu_ns, own.rss_bytes + others.rss_bytes};
}

struct process_usage health_usage(const struct agent *agent)
{
    struct process_usage own = {0};
    process_usage_read(getpid(), &own);
    return with_profilers(agent, own);
}

double health_lifetime_cpu_pct(const struct agent *agent)
{
    int64_t uptime_ns = MAX(clock_monotonic_ns() - agent->started_ns, NS_PER_SEC);
    return 100.0 * (double)health_usage(agent).cpu_ns / (double)uptime_ns;
}

static struct value lost_pct(const struct agent *agent, const struct profiler_result *result)
{
    if (agent->setup->profile == PROFILE_OFF)
        return value_exact(0);
    if (!result->profile)
        return value_exact(result->trust.state == VALUE_PAUSED ? 0 : 100);
    uint64_t due = profile_total(result->profile).samples + result->lost_samples;
    /* The kernel counts lost records, not all of which were samples. */
    return value_make(result->lost_samples ? VALUE_ESTIMATED : VALUE_EXACT,
                      100.0 * (double)result->lost_samples / (double)MAX(due, 1), 1);
}

uint64_t health_drops(const struct agent *agent)
{
    return archive_dropped(recall_archive(agent->recall)) + alerting_dropped(agent->alerting) +
           (agent->statsd ? statsd_dropped(agent->statsd) : 0) +
           (agent->prometheus ? prometheus_dropped(agent->prometheus) : 0) +
           (agent->spool ? spool_dropped(agent->spool) : 0) +
           (agent->jobs ? jobs_dropped(agent->jobs) : 0) + agent->wall.dropped;
}

void health_fill(struct agent *agent, struct window *window, const struct profiler_result *result)
{
    struct process_usage usage = with_profilers(agent, process_own_usage(&agent->statm));
    double cpu_seconds = (double)MAX(usage.cpu_ns - agent->reported_cpu_ns, 0) / NS_PER_SEC;
    agent->reported_cpu_ns = usage.cpu_ns;
    const struct archive *archive = recall_archive(agent->recall);
    uint64_t own_drops = health_drops(agent);
    uint64_t drops = result->dropped + own_drops - agent->reported_drops;
    agent->reported_drops = own_drops;
    double age = (double)(clock_monotonic_ns() - agent->opened_ns) / NS_PER_SEC;

    window_set(window, "agent_up", value_exact(1));
    window_set(window, "agent_age_sec", value_exact(age));
    window_set(window, "agent_cpu_pct", value_exact(100 * cpu_seconds / window->seconds));
    window_set(window, "agent_rss_bytes", value_exact((double)usage.rss_bytes));
    window_set(window, "agent_lost_pct", lost_pct(agent, result));
    window_set(window, "agent_coverage_pct", value_exact(100 * agent->coverage));
    window_set(window, "agent_troubles", troubles_take_count(agent));
    window_set(window, "agent_dropped", value_exact((double)drops));
    window_set(window, "agent_unstored_windows", value_exact((double)archive_unstored(archive)));
}
