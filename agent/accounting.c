#include "agent/accounting.h"

#include <math.h>

#include "agent/state.h"
#include "base/log.h"
#include "counters/budget.h"

static size_t software_list(const struct plan *plan, struct software_event *out)
{
    size_t count = 0;
    for (size_t i = 0; i < plan->event_count && count < GROUP_MAX_MEMBERS; i++) {
        const struct event *event = &plan->events[i].event;
        if (event->part_count > 0 && event->parts[0].pmu->kind == PMU_SOFTWARE &&
            event_try(plan->node, event, NULL) == 0)
            out[count++] = (struct software_event){(int)i, event->parts[0].code};
    }
    return count;
}

static void on_group_counted(const struct group_notice *group UNUSED, void *count)
{
    (*(int64_t *)count)++;
}

/* The node's counters come first; jobs get what those leave. */
static int64_t descriptors_spare(struct counters *counters)
{
    int64_t group_count = 0;
    counters_watch(counters, &(struct group_watcher){on_group_counted, .context = &group_count});
    counters_watch(counters, NULL);
    return budget_from_limit(process_raise_descriptor_limit()) -
           counters_descriptor_count(counters) - group_count * TAP_DESCRIPTORS;
}

static bool excludes_cpus(const struct node *node)
{
    return cpu_set_count(&node->allowed) < CPU_LIMIT;
}

static void on_catch_up(void *jobs)
{
    jobs_catch_up(jobs);
}

static uint64_t run_at(pid_t pid, uint64_t cgroup_id, int64_t time_ns, void *jobs)
{
    return jobs_run_at(jobs, pid, cgroup_id, time_ns);
}

static void owners_connect(struct agent *agent)
{
    if (agent->profiler)
        profiler_link_set_owners(agent->profiler, on_catch_up, agent->jobs ? run_at : NULL,
                                 agent->jobs);
}

void accounting_start(struct agent *agent, struct job *previous, size_t previous_count)
{
    const struct setup *setup = agent->setup;
    struct software_event software[GROUP_MAX_MEMBERS];
    struct jobs_setup request = {
        .layouts = setup->layouts,
        .mounts = &setup->node->mounts,
        .reads_environments = agent->config->jobs.reads_environments,
        .event_count = setup->plan->event_count,
        .software = software,
        .software_count = software_list(setup->plan, software),
        .cpus = counters_cpus(agent->counters),
        .excludes_cpus = excludes_cpus(setup->node),
        .spare_descriptors = descriptors_spare(agent->counters),
        .previous = previous,
        .previous_count = previous_count,
    };
    if (jobs_create(agent->loop, &request, &agent->jobs, &agent->jobs_problem) < 0) {
        log_warning("going on without jobs: %s", agent->jobs_problem.message);
        return;
    }
    counters_watch(agent->counters, jobs_watcher(agent->jobs));
    owners_connect(agent);
}

void accounting_stop(struct agent *agent)
{
    if (!agent->jobs)
        return;
    counters_watch(agent->counters, NULL);
    jobs_destroy(TAKE(agent->jobs));
    owners_connect(agent);
}

bool accounting_replan(struct agent *agent, const struct setup *next)
{
    struct software_event software[GROUP_MAX_MEMBERS];
    struct jobs_setup request = {
        .event_count = next->plan->event_count,
        .software = software,
        .software_count = software_list(next->plan, software),
    };
    return agent->jobs && jobs_replan(agent->jobs, &request) == 0;
}

static bool finding_differs(const struct config *old, const struct config *new)
{
    return old->jobs.reads_environments != new->jobs.reads_environments ||
           !settings_equal(old->jobs.section, new->jobs.section, "schedulers") ||
           !settings_equal(old->jobs.section, new->jobs.section, "rule");
}

void accounting_follow(struct agent *agent, const struct config *old, unsigned changes)
{
    const struct config *config = agent->config;
    if (!config->jobs.is_enabled) {
        accounting_stop(agent);
    } else if (agent->jobs) {
        struct jobs_setup request = {
            .layouts = agent->setup->layouts,
            .reads_environments = config->jobs.reads_environments,
            .excludes_cpus = excludes_cpus(agent->setup->node),
        };
        jobs_set_finding(agent->jobs, &request, finding_differs(old, config));
        owners_connect(agent);
    } else if (changes & CHANGES_OF_WINDOW) {
        accounting_start(agent, NULL, 0);
    }
}

void accounting_settle(struct agent *agent)
{
    if (agent->jobs)
        counters_note_busy(agent->counters, jobs_settle(agent->jobs));
}

struct filling {
    const struct setup *setup;
    struct window *window;
};

static int usage_add(const struct run_counts *counts, void *context)
{
    const struct filling *filling = context;
    struct usage *usage =
        window_add_usage(filling->window, counts->job, filling->setup->usage_catalogue);
    if (!usage)
        return -ENOMEM;
    usage->window->start = llround(clock_epoch_of(counts->from_ns));
    usage->window->seconds = (double)(counts->to_ns - counts->from_ns) / NS_PER_SEC;
    counters_derive(filling->setup->plan, counts->events, counts->cpu_seconds, usage->window);
    window_set(usage->window, "cpu_seconds", counts->cpu_seconds);
    return 0;
}

void accounting_fill(struct agent *agent, const struct counts *counts, int64_t end_ns,
                     struct window *window)
{
    struct node_counts node = {agent->opened_ns, end_ns, counts->cpu_seconds, counts->events};
    /* A list that lacks some jobs would say that they have ended. */
    if (agent->jobs &&
        jobs_report(agent->jobs, &node, usage_add, &(struct filling){agent->setup, window}) < 0)
        window_drop_usages(window);
    double throttled = agent->jobs ? jobs_throttled_share(agent->jobs, window->seconds) : 0;
    if (throttled > 0)
        window_doubt(window, 1 - throttled);
}

json_t *accounting_status(const struct agent *agent)
{
    if (agent->jobs)
        return jobs_status(agent->jobs);
    bool is_enabled = agent->config->jobs.is_enabled;
    return json_pack("{ss so}", "state", is_enabled ? "failed" : "disabled", "reason",
                     json_from_text(is_enabled ? agent->jobs_problem.message
                                               : "the config has turned jobs off"));
}
