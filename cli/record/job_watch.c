#include "cli/record/job_watch.h"

#include <linux/capability.h>
#include <nss.h>

#include "host/clock.h"
#include "host/family.h"
#include "host/file.h"
#include "host/privileges.h"
#include "jobs/jobs.h"

#define TICK_NS NS_PER_SEC
#define REVIEW_NS (200 * NS_PER_MS)
/* Names, aliases and the jobs that have no cgroup are found out in the background. */
#define SEARCH_PATIENCE_NS (2 * NS_PER_SEC)
#define SEARCH_STEP_NS (20 * NS_PER_MS)

struct job_watch {
    const struct node *node;
    const char *id;
    struct event_base *loop;
    struct layouts *layouts;
    struct jobs *jobs;
    struct cpu_set cpus;
    int64_t ticked_ns;
    int64_t reviewed_ns;
    struct job job; /* of an application, any of its containers */
    int rank;       /* 0 until it is found */
    bool is_running;
    int64_t last_end_ns;
};

/* Users write their environments, and so an alias too: neither may put a job in another's place. */
static int rank_of(const struct job *job, const char *text)
{
    enum job_call call = job_called(job, text);
    return call == JOB_CALL_NONE ? 0 : (int)call + (job->is_by_environment ? 0 : JOB_CALL_ID);
}

static int on_candidate(const struct run_counts *counts, void *context)
{
    struct job_watch *watch = context;
    const struct job *job = counts->job;
    if (run_is_job(job->run) && job->end == 0 && rank_of(job, watch->id) > watch->rank) {
        watch->job = *job;
        watch->rank = rank_of(job, watch->id);
    }
    return 0;
}

static bool is_watched(const struct job_watch *watch, const struct job *job)
{
    if (!job_is_called_as_application(&watch->job, watch->id))
        return job->run == watch->job.run;
    return job_is_of_same_application(job, &watch->job);
}

static int on_run(const struct run_counts *counts, void *context)
{
    struct job_watch *watch = context;
    if (!is_watched(watch, counts->job))
        return 0;
    if (counts->job->end > 0)
        watch->last_end_ns = MAX(watch->last_end_ns, counts->to_ns);
    else
        watch->is_running = true;
    return 0;
}

static void review(struct job_watch *watch, run_counts_fn *deliver)
{
    int64_t now_ns = clock_monotonic_ns();
    struct node_counts node = {watch->reviewed_ns, now_ns, value_missing(VALUE_UNAVAILABLE), NULL};
    jobs_report(watch->jobs, &node, deliver, watch);
    jobs_start_window(watch->jobs, now_ns);
    watch->reviewed_ns = now_ns;
}

static void turn(struct job_watch *watch)
{
    event_base_loop(watch->loop, EVLOOP_NONBLOCK);
    jobs_catch_up(watch->jobs);
    if (clock_monotonic_ns() - watch->ticked_ns < TICK_NS)
        return;
    watch->ticked_ns = clock_monotonic_ns();
    node_usable_cpus(watch->node, &watch->cpus, NULL);
    jobs_tick(watch->jobs, &watch->cpus);
}

static int finding_start(struct job_watch *watch, const struct config *config, struct error *err)
{
    int status = node_usable_cpus(watch->node, &watch->cpus, err);
    if (status == 0)
        status = layouts_create(config->jobs.section, &watch->layouts, err);
    if (status < 0)
        return status;
    /* We show no user's name, and the filter would refuse the name service its sockets. */
    __nss_configure_lookup("passwd", "files");
    struct jobs_setup setup = {
        .layouts = watch->layouts,
        .mounts = &watch->node->mounts,
        .reads_environments = config->jobs.reads_environments,
        .cpus = &watch->cpus,
        .excludes_cpus = cpu_set_count(&watch->node->allowed) < CPU_LIMIT,
        .spare_descriptors = process_raise_descriptor_limit(),
    };
    return jobs_create(watch->loop, &setup, &watch->jobs, err);
}

static int job_await(struct job_watch *watch, struct error *err)
{
    for (int64_t start_ns = clock_monotonic_ns();; clock_sleep(SEARCH_STEP_NS)) {
        turn(watch);
        review(watch, on_candidate);
        if (watch->rank > 0)
            return 0;
        if (watch->reviewed_ns - start_ns > SEARCH_PATIENCE_NS)
            return error_set(err, -ENODATA, "no job \"%s\" is running on this node", watch->id);
    }
}

int job_watch_create(const struct config *config, const struct node *node, const char *id,
                     struct job_watch **out, struct error *err)
{
    if (!privileges_have(CAP_SYS_ADMIN) && !privileges_have(CAP_PERFMON))
        return error_set(err, -EACCES,
                         "recording a job takes root; for a process of your own, use --pid");
    CLEANUP(job_watch_destroy) struct job_watch *watch = calloc(1, sizeof *watch);
    if (!watch || !(watch->loop = event_base_new()))
        return error_no_memory(err);
    watch->node = node;
    watch->id = id;
    watch->reviewed_ns = clock_monotonic_ns();
    int status = finding_start(watch, config, err);
    if (status == 0)
        status = job_await(watch, err);
    if (status == 0)
        *out = TAKE(watch);
    return status;
}

void job_watch_destroy(struct job_watch *watch)
{
    if (!watch)
        return;
    jobs_destroy(watch->jobs);
    layouts_destroy(watch->layouts);
    if (watch->loop)
        event_base_free(watch->loop);
    free(watch);
}

void job_watch_catch_up(struct job_watch *watch)
{
    turn(watch);
    if (clock_monotonic_ns() - watch->reviewed_ns < REVIEW_NS)
        return;
    watch->is_running = false;
    review(watch, on_run);
}

bool job_watch_has(const struct job_watch *watch, pid_t pid, uint64_t cgroup_id, int64_t time_ns)
{
    uint64_t run = jobs_run_at(watch->jobs, pid, cgroup_id, time_ns);
    const struct job *job = run_is_job(run) ? jobs_find(watch->jobs, run) : NULL;
    return run == watch->job.run || (job && is_watched(watch, job));
}

static bool is_among(const struct family *family, pid_t pid)
{
    for (size_t i = 0; i < family->count; i++)
        if (family->pids[i] == pid)
            return true;
    return false;
}

void job_watch_visit_processes(const struct job_watch *watch, pid_visit_fn *visit, void *context)
{
    CLEANUP(family_deinit) struct family own = {0};
    family_list(getpid(), &own);
    CLEANUP(name_list_deinit) struct name_list processes = {0};
    file_list("/proc", "[1-9]*", &processes);
    for (size_t i = 0; i < processes.count; i++) {
        pid_t pid = (pid_t)strtol(processes.names[i], NULL, 10);
        if (!is_among(&own, pid) && job_watch_has(watch, pid, 0, clock_monotonic_ns()))
            visit(pid, context);
    }
}

int64_t job_watch_ended_ns(const struct job_watch *watch)
{
    return watch->is_running ? 0 : watch->last_end_ns;
}
