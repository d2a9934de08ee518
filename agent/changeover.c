#include "agent/changeover.h"

#include <string.h>

#include "agent/capabilities.h"
#include "agent/state.h"
#include "base/log.h"

/* Longer than an output that is wound up may take. */
#define RETIREMENT_NS NS_PER_SEC

/* Another try is as good as a change. */
static unsigned absent_parts(const struct agent *agent, const struct config *config)
{
    return (config->statsd.address && !agent->statsd ? CHANGE_STATSD : 0) |
           (config->spool.dir[0] && !agent->spool ? CHANGE_SPOOL : 0) |
           (config->alerts.is_enabled && !agent->alerting ? CHANGE_ALERTS : 0);
}

int changeover_prepare(struct agent *agent, struct edition *next, struct changeover *out,
                       struct error *err)
{
    int status = edition_check_successor(agent->edition, next, err);
    if (status == 0)
        status = capabilities_check(&agent->edition->needs, &next->needs,
                                    agent->dropped_capabilities, err);
    if (status < 0)
        return status;
    out->next = edition_retain(next);
    out->changes = edition_compare(agent->edition, next) | absent_parts(agent, next->config);
    if (!(out->changes & CHANGE_METRICS)) {
        /* Outputs tell one catalogue from another by its address. */
        catalogue_release(next->setup->catalogue);
        next->setup->catalogue = catalogue_retain(agent->setup->catalogue);
    }
    /* Paused, or the old and the new would take the PMU from each other. */
    return out->changes & CHANGE_COUNTERS
               ? agent_create_counters(next->setup, true, &out->counters, err)
               : 0;
}

void changeover_deinit(struct changeover *changeover)
{
    counters_destroy(changeover->counters);
    edition_release(changeover->next);
    *changeover = (struct changeover){0};
}

/* For want of memory. They are started anew once the config is in force. */
static void jobs_abandon(struct agent *agent)
{
    agent->reported_drops -= jobs_dropped(agent->jobs);
    accounting_stop(agent);
}

static void counters_replace(struct agent *agent, struct changeover *changeover)
{
    bool do_jobs_follow = accounting_replan(agent, changeover->next->setup);
    counters_watch(agent->counters, NULL);
    counters_destroy(agent->counters);
    edition_release(agent->counted);
    agent->counters = TAKE(changeover->counters);
    agent->counted = edition_retain(changeover->next);
    counters_pause(agent->counters, agent->courtesy.is_paused);
    if (do_jobs_follow)
        counters_watch(agent->counters, jobs_watcher(agent->jobs));
    else if (agent->jobs)
        jobs_abandon(agent);
}

void changeover_turn_counting(struct agent *agent, struct changeover *changeover)
{
    const struct setup *next = changeover->next->setup;
    if (changeover->counters)
        counters_replace(agent, changeover);
    agent->interval_ns = next->config->interval_ns;
    if (!next->config->alerts.is_enabled)
        alerting_wind_up(agent->alerting);
    /* A profile holds the weights of one event. */
    if (agent->profiler && strcmp(next->profiler.event, agent->setup->profiler.event) != 0)
        profiler_link_pause(agent->profiler, true);
}

void changeover_turn_sampling(struct agent *agent, const struct changeover *changeover)
{
    const struct setup *next = changeover->next->setup;
    if (agent->profiler && next->profile == PROFILE_ON)
        profiler_link_retune(agent->profiler, &next->profiler);
    courtesy_follow(agent, next);
}

static int profiler_follow(struct agent *agent, struct error *err)
{
    const struct setup *setup = agent->setup;
    if (agent->profiler && setup->profile != PROFILE_ON) {
        agent->ended_cpu_ns += profiler_link_usage(agent->profiler).cpu_ns;
        profiler_link_destroy(TAKE(agent->profiler));
    }
    int status = agent->profiler ? 0 : agent_start_profiler(agent, err);
    courtesy_follow(agent, setup);
    return status;
}

static int statsd_replace(struct agent *agent, struct error *err)
{
    if (agent->statsd) {
        statsd_destroy(agent->retired.statsd);
        agent->retired.statsd = TAKE(agent->statsd);
        agent->retired.since_ns = clock_monotonic_ns();
        statsd_wind_up(agent->retired.statsd);
    }
    const struct statsd_options *options = &agent->config->statsd;
    return options->address ? statsd_create(agent->loop, options, &agent->statsd, err) : 0;
}

static int spool_replace(struct agent *agent, struct error *err)
{
    const struct spool_options *options = &agent->config->spool;
    spool_destroy(TAKE(agent->retired.spool));
    /* Two in one folder would not know of each other's files. */
    if (agent->spool && strcmp(spool_dir(agent->spool), options->dir) != 0) {
        agent->retired.spool = TAKE(agent->spool);
        agent->retired.since_ns = clock_monotonic_ns();
        spool_wind_up(agent->retired.spool);
    }
    spool_destroy(TAKE(agent->spool));
    return options->dir[0] ? spool_create(agent->loop, options, &agent->spool, err) : 0;
}

static int prometheus_follow(struct agent *agent, struct error *err)
{
    const struct prometheus_options *options = &agent->config->prometheus;
    if (agent->prometheus)
        return prometheus_configure(agent->prometheus, options, err);
    return prometheus_is_on(options)
               ? prometheus_create(agent->loop, options, &agent->prometheus, err)
               : 0;
}

static int history_follow(struct agent *agent, struct error *err UNUSED)
{
    recall_resize(agent->recall, agent->config->history.max_bytes);
    return 0;
}

static void parts_follow(struct agent *agent, unsigned changes, struct error *trouble)
{
    static const struct {
        const char *name;
        unsigned changes;
        int (*follow)(struct agent *, struct error *);
    } parts[] = {
        {"hot frames", CHANGE_PROFILE, profiler_follow},
        {"history", CHANGE_HISTORY, history_follow},
        {"statsd", CHANGE_STATSD, statsd_replace},
        /* One that has been turned off goes on counting, and expecting windows. */
        {"the new Prometheus settings", CHANGE_PROMETHEUS | CHANGE_INTERVAL, prometheus_follow},
        {"the spool", CHANGE_SPOOL, spool_replace},
    };
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++) {
        struct error err;
        if (!(changes & parts[i].changes) || parts[i].follow(agent, &err) == 0)
            continue;
        error_format(trouble, 0, "going on without %s: %s", parts[i].name, err.message);
        log_warning("%s", trouble->message);
    }
}

static void alerts_follow(struct agent *agent, unsigned changes, struct error *trouble)
{
    struct error err;
    const struct setup *setup = agent->setup;
    bool needs_watch = changes & (CHANGE_ALERTS | CHANGE_INTERVAL | CHANGE_METRICS);
    int status = agent->alerting ? alerting_follow(agent->alerting, setup, needs_watch, &err)
                                 : alerting_create(agent->loop, setup, &agent->alerting, &err);
    if (agent->alerting && (status < 0 || !setup->config->alerts.is_enabled)) {
        alerting_destroy(agent->retired.alerting);
        agent->retired.alerting = alerting_retire(TAKE(agent->alerting));
    }
    if (status == 0)
        return;
    error_format(trouble, 0, "going on without alerts: %s", err.message);
    log_warning("%s", trouble->message);
}

void changeover_finish(struct agent *agent, struct changeover *changeover, struct error *trouble)
{
    CLEANUP(edition_release) struct edition *old = agent->edition;
    uint64_t drops_before = health_drops(agent);
    agent_take_edition(agent, changeover->next);
    parts_follow(agent, changeover->changes, trouble);
    alerts_follow(agent, changeover->changes, trouble);
    accounting_follow(agent, old->config, changeover->changes);
    if (changeover->changes & (CHANGE_WALL | CHANGE_PROFILE))
        wall_watch_follow(agent);
    thrift_follow(agent, changeover->changes & CHANGE_PROFILE);
    /* A part that was replaced counts from 0 again. */
    agent->reported_drops += health_drops(agent) - drops_before;
    requests_follow(agent, changeover->changes & (CHANGE_INTERVAL | CHANGE_METRICS));
}

void changeover_tick(struct agent *agent)
{
    struct retired *retired = &agent->retired;
    if (retired->alerting && !alerting_is_delivering(retired->alerting))
        alerting_destroy(TAKE(retired->alerting));
    if (clock_monotonic_ns() - retired->since_ns < RETIREMENT_NS)
        return;
    statsd_destroy(TAKE(retired->statsd));
    spool_destroy(TAKE(retired->spool));
}
