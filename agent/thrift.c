#include "agent/thrift.h"

#include <math.h>

#include "agent/state.h"

enum {
    STEPS_OF_PERIOD = 1000, /* a period has no rate of its own to count down from */
    USUAL_FREQUENCY_HZ = 19,
};

/* The default budget: this, and so much for each sample. A crowded node can pass it. */
#define BASE_PCT 2.0
#define SAMPLE_SECONDS 25e-6

static double default_budget_pct(const struct agent *agent)
{
    const struct profiler_options *options = &agent->setup->profiler;
    uint64_t rate_hz = MAX(profiler_options_rate_hz(options), USUAL_FREQUENCY_HZ);
    int cpu_count = cpu_set_count(counters_cpus(agent->counters));
    double pct = BASE_PCT + 100 * SAMPLE_SECONDS * (double)rate_hz * cpu_count;
    return ceil(10 * pct) / 10; /* as it is shown */
}

static struct governor_limits limits_of(const struct agent *agent)
{
    const struct profiler_options *options = &agent->setup->profiler;
    if (agent->setup->profile != PROFILE_ON)
        return (struct governor_limits){0, 1};
    double pct = agent->config->cpu_budget_pct;
    return (struct governor_limits){pct == CPU_BUDGET_AUTO ? default_budget_pct(agent) : pct,
                                    options->period ? STEPS_OF_PERIOD : options->frequency_hz};
}

double thrift_pace(const struct thrift *thrift)
{
    const struct governor *governor = &thrift->governor;
    return governor->rate ? (double)governor->rate / (double)governor->limits.top_rate : 1;
}

static void choice_apply(struct agent *agent)
{
    struct thrift *thrift = &agent->thrift;
    double pace = thrift_pace(thrift);
    double budget_pct = thrift->governor.limits.budget_pct;
    if (agent->profiler)
        profiler_link_set_pace(agent->profiler, pace);
    if (agent->wall.link)
        profiler_link_set_pace(agent->wall.link, pace);
    if (pace < 1)
        complaint_raise(&thrift->lowered,
                        "the agent went over its cpu_budget of %g%% of a core, so it samples "
                        "less often",
                        budget_pct);
    else
        complaint_clear(&thrift->lowered, "the agent samples at the full rate again");
    if (thrift->governor.is_stuck)
        complaint_raise(&thrift->stuck,
                        "sampling less cannot bring the agent within its cpu_budget of %g%% of a "
                        "core; raise that, or the interval",
                        budget_pct);
    else
        complaint_clear(&thrift->stuck, "the agent is no longer stuck over its cpu_budget");
}

void thrift_follow(struct agent *agent, bool is_new_profile)
{
    struct governor *governor = &agent->thrift.governor;
    struct governor_limits limits = limits_of(agent);
    if (is_new_profile || limits.budget_pct != governor->limits.budget_pct ||
        limits.top_rate != governor->limits.top_rate)
        *governor = governor_start(limits);
    choice_apply(agent);
}

void thrift_close_window(struct agent *agent, double seconds)
{
    struct thrift *thrift = &agent->thrift;
    if (thrift->governor.limits.budget_pct <= 0)
        return; /* a later budget leaves its first period out, so it needs no earlier reading */
    int64_t own_ns = process_cpu_ns();
    int64_t sampling_ns = health_profilers_usage(agent).cpu_ns;
    struct spending spent = {seconds, (double)(own_ns - thrift->agent_cpu_ns) / NS_PER_SEC,
                             (double)(sampling_ns - thrift->sampling_cpu_ns) / NS_PER_SEC};
    thrift->agent_cpu_ns = own_ns;
    thrift->sampling_cpu_ns = sampling_ns;
    thrift->governor = governor_step(thrift->governor, spent);
    choice_apply(agent);
}

json_t *thrift_status(const struct agent *agent)
{
    const struct thrift *thrift = &agent->thrift;
    if (thrift->governor.limits.budget_pct <= 0)
        return requests_state("disabled", agent->setup->profile == PROFILE_ON
                                              ? "the config has turned it off"
                                              : "nothing is sampled");
    double pace = thrift_pace(thrift);
    json_t *status = thrift->governor.is_stuck
                         ? requests_state("exceeded", thrift->stuck.message)
                         : requests_state(pace < 1 ? "lowered" : "kept", thrift->lowered.message);
    struct profiler_options options = profiler_options_slowed(agent->setup->profiler, pace);
    json_object_update_new(
        status, json_pack("{sf sf sI}", "cpu_pct", thrift->governor.limits.budget_pct,
                          "sampling_pct", 100 * pace, options.period ? "period" : "frequency",
                          (json_int_t)(options.period ? options.period : options.frequency_hz)));
    return status;
}
