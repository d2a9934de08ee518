#include "agent/wall_watch.h"

#include "agent/state.h"
#include "host/clock.h"

enum {
    MAX_PROCESSES = 4096, /* a few such lists fit in the profiler's channel */
    LISTED_JOBS = 16,
};

struct choice {
    const struct wall_settings *settings;
    size_t job_count;
    json_t *listed; /* or NULL */
};

static bool job_choose(const struct job *job, void *context)
{
    struct choice *choice = context;
    if (!wall_settings_choose(choice->settings, job))
        return false;
    if (choice->job_count++ < LISTED_JOBS && choice->listed)
        json_array_append_new(choice->listed, json_from_text(job->id));
    return true;
}

static void on_catch_up(void *context)
{
    const struct agent *agent = context;
    if (agent->jobs)
        jobs_catch_up(agent->jobs);
}

static uint64_t run_at(pid_t pid, uint64_t cgroup_id, int64_t time_ns, void *context)
{
    const struct agent *agent = context;
    return agent->jobs ? jobs_run_at(agent->jobs, pid, cgroup_id, time_ns) : RUN_UNATTRIBUTED;
}

static void link_start(struct agent *agent)
{
    struct error err;
    if (profiler_link_create(agent->loop, &agent->setup->wall, &agent->wall.link, &err) < 0) {
        agent->wall.dropped++; /* for want of memory; the next tick tries again */
        return;
    }
    profiler_link_set_owners(agent->wall.link, on_catch_up, run_at, agent);
    profiler_link_set_pace(agent->wall.link, thrift_pace(&agent->thrift));
}

static void link_end(struct agent *agent)
{
    if (agent->wall.link)
        agent->ended_cpu_ns += profiler_link_usage(agent->wall.link).cpu_ns;
    profiler_link_destroy(TAKE(agent->wall.link));
}

void wall_watch_retire(struct agent *agent)
{
    /* Then its last samples have been handed over, and a whole window has passed since. */
    bool has_rested = agent->opened_ns - agent->wall.wanted_ns > agent->config->interval_ns;
    if (has_rested && agent->wall.process_count == 0 && !agent->closing && !agent->peeked)
        link_end(agent);
}

void wall_watch_tick(struct agent *agent)
{
    struct wall_watch *watch = &agent->wall;
    struct choice choice = {.settings = &agent->config->wall};
    if (!choice.settings->section)
        return;
    pid_t pids[MAX_PROCESSES];
    size_t count = agent->jobs
                       ? jobs_list_processes(agent->jobs, job_choose, &choice, pids, MAX_PROCESSES)
                       : 0;
    watch->job_count = choice.job_count;
    watch->process_count = MIN(count, MAX_PROCESSES);
    watch->unfollowed_count = count - watch->process_count;
    if (count > 0)
        watch->wanted_ns = clock_monotonic_ns();
    if (count > 0 && !watch->link)
        link_start(agent);
    if (watch->link)
        profiler_link_follow(watch->link, pids, watch->process_count);
}

void wall_watch_follow(struct agent *agent)
{
    if (!agent->config->wall.section) {
        link_end(agent);
        agent->wall = (struct wall_watch){.dropped = agent->wall.dropped};
    } else if (agent->wall.link) {
        profiler_link_retune(agent->wall.link, &agent->setup->wall);
    }
    wall_watch_tick(agent);
}

// NOLINTNEXTLINE(readability-non-const-parameter): it is a run_filter_fn
static bool is_chosen(uint64_t *run, void *runs)
{
    return map_find(runs, *run) != NULL;
}

static void times_fill(struct window *window, const struct map *runs, int64_t sampled_ns)
{
    window->wall_seconds = MIN((double)sampled_ns / NS_PER_SEC, window->seconds);
    for (size_t i = 0; i < window->usage_count; i++) {
        struct usage *usage = &window->usages[i];
        if (map_find(runs, usage->job.run))
            usage->window->wall_seconds = MIN(usage->window->seconds, window->wall_seconds);
    }
}

void wall_watch_fill(struct agent *agent, struct window *window, struct profiler_result result)
{
    CLEANUP(profile_destroy) struct profile *whole = result.profile;
    if (!whole)
        return;
    /* A process that has left for another job is looked at until the next tick. */
    struct map runs = MAP_OF(bool, SIZE_MAX);
    for (size_t i = 0; i < window->usage_count; i++) {
        const struct job *job = &window->usages[i].job;
        if (run_is_job(job->run) && wall_settings_choose(&agent->config->wall, job))
            map_add(&runs, job->run);
    }
    CLEANUP(profile_destroy) struct profile *chosen = profile_create();
    if (runs.count > 0 && chosen && profile_merge(chosen, whole, is_chosen, &runs) == 0) {
        times_fill(window, &runs, result.sampled_ns);
        if (profile_total(chosen).samples > 0)
            window->wall = TAKE(chosen);
    }
    map_deinit(&runs);
}

json_t *wall_watch_status(const struct agent *agent, bool is_trusted)
{
    const struct wall_watch *watch = &agent->wall;
    struct choice choice = {.settings = &agent->config->wall};
    if (!choice.settings->section)
        return requests_state("disabled", "the config has no wall section");
    if (!agent->jobs)
        return requests_state("failed", "jobs are not being counted");
    json_t *status = watch->link ? profiler_link_status(watch->link)
                                 : requests_state("waiting", "no running job fits its patterns");
    struct profiler_options rate =
        profiler_options_slowed(agent->setup->wall, thrift_pace(&agent->thrift));
    choice.listed = json_array();
    if (is_trusted)
        jobs_list_processes(agent->jobs, job_choose, &choice, NULL, 0);
    json_object_update_new(
        status,
        json_pack("{sI so sI sI sI sI sI}", "jobs", (json_int_t)watch->job_count, "job_ids",
                  choice.listed, "processes", (json_int_t)watch->process_count,
                  "unfollowed_processes", (json_int_t)watch->unfollowed_count, "frequency",
                  (json_int_t)rate.frequency_hz, "threads_per_tick",
                  (json_int_t)rate.threads_per_tick, "dropped", (json_int_t)watch->dropped));
    return status;
}
