#include "jobs/jobs.h"

#include <inttypes.h>
#include <linux/capability.h>

#include "base/log.h"
#include "host/clock.h"
#include "host/privileges.h"
#include "jobs/finding/inquiries.h"

enum {
    /* While programs begin faster than this, they do not wake us. */
    MOST_EXECS_PER_TICK = 100,
    /* Each wake-up looks at every CPU's ring, so a large node affords fewer. */
    EXEC_LOOKS_PER_TICK = 6400,
    /* Notices about cgroups past this allowance count as lost, so that no user can keep us busy. */
    CGROUP_NOTICES_PER_TICK = 2000,
    MOST_CGROUP_NOTICES_SAVED = 100000,
};

/* The next job is likely to be of the last one's kind, and so is counted from its first instant. */
#define BY_TASK_MEMORY_NS (600 * NS_PER_SEC)
#define SWEEP_REST_NS (4500 * NS_PER_MS) /* so at a tick after 5 s */
#define NEGLIGIBLE_THROTTLED_SHARE 0.001
#define SETTLE_REST_NS (100 * NS_PER_MS)
/* Settling interrupts every CPU several times, and a larger node also starts more jobs. */
#define SETTLE_REST_OF_CPU_NS (40 * NS_PER_MS)

struct jobs {
    struct roster roster;
    struct owners owners;
    struct census census;
    struct notices *notices;
    struct inquiries *inquiries;
    struct ledger *ledger;
    struct job *previous;

    int cpu_count;
    struct complaint cpu_failure;
    int64_t swept_ns;
    int exec_count; /* since the last tick */
    int cgroup_notices_left;
    bool has_arrival;
    int64_t by_task_until_ns;
    int64_t settled_ns;
    uint64_t storms;
};

static void on_cgroup_notice(struct jobs *jobs, const struct notice *notice)
{
    if (jobs->cgroup_notices_left > 0) {
        jobs->cgroup_notices_left--;
        census_apply(&jobs->census, notice);
    } else {
        census_note_loss(&jobs->census);
        notices_set_wakes(jobs->notices, WAKES_ON_TIMER_ALONE);
    }
}

static int execs_allowed(const struct jobs *jobs)
{
    return MIN(MOST_EXECS_PER_TICK, EXEC_LOOKS_PER_TICK / MAX(jobs->cpu_count, 1));
}

static void allowances_renew(struct jobs *jobs)
{
    if (jobs->cgroup_notices_left > 0)
        notices_set_wakes(jobs->notices, jobs->exec_count >= execs_allowed(jobs)
                                             ? WAKES_ON_CGROUPS
                                             : WAKES_ON_CGROUPS_AND_EXECS);
    jobs->cgroup_notices_left =
        MIN(jobs->cgroup_notices_left + CGROUP_NOTICES_PER_TICK, MOST_CGROUP_NOTICES_SAVED);
    jobs->exec_count = 0;
}

static void on_notice(const struct notice *notice, void *context)
{
    struct jobs *jobs = context;
    switch (notice->kind) {
    case NOTICE_OTHER:
        break;
    case NOTICE_FORK:
        owners_note_fork(&jobs->owners, notice->actor, notice->pid, notice->time_ns);
        break;
    case NOTICE_EXIT:
        owners_note_exit(&jobs->owners, notice->pid, notice->time_ns);
        break;
    case NOTICE_EXEC:
        if (++jobs->exec_count == execs_allowed(jobs) && jobs->cgroup_notices_left > 0)
            notices_set_wakes(jobs->notices, WAKES_ON_CGROUPS);
        inquiries_note_exec(jobs->inquiries, notice->pid, notice->time_ns);
        break;
    case NOTICE_LOSS:
        inquiries_note_loss(jobs->inquiries);
        census_note_loss(&jobs->census);
        break;
    default:
        on_cgroup_notice(jobs, notice);
    }
}

static int64_t catch_up(void *context)
{
    struct jobs *jobs = context;
    int64_t until_ns = notices_drain(jobs->notices, on_notice, jobs);
    census_scan_if_due(&jobs->census);
    return until_ns;
}

void jobs_catch_up(struct jobs *jobs)
{
    catch_up(jobs);
}

static void settle(struct jobs *jobs)
{
    ledger_settle(jobs->ledger);
    jobs->settled_ns = clock_monotonic_ns();
}

/* Without notices, a move is noticed late. Reading at every switch keeps the error to one task. */
static bool wants_by_task(const struct jobs *jobs)
{
    return jobs->census.hidden_count > 0 || clock_monotonic_ns() < jobs->by_task_until_ns ||
           !notices_move_code(jobs->notices, NULL);
}

static void on_counted_late(struct entry *entry, void *context UNUSED)
{
    entry->is_rough |= entry->is_hidden && entry->is_running;
}

/* Lets the counting follow what the census has found. */
static void ledger_follow(void *context)
{
    struct jobs *jobs = context;
    if (jobs->has_arrival || jobs->census.hidden_count > 0)
        ledger_set_has_jobs(jobs->ledger, true);
    bool was_by_task = jobs->owners.is_by_task;
    ledger_set_by_task(jobs->ledger, wants_by_task(jobs));
    jobs->owners.is_by_task = ledger_is_by_task(jobs->ledger);
    bool has_begun = jobs->owners.is_by_task && !was_by_task;
    if (has_begun)
        roster_visit(&jobs->roster, on_counted_late, NULL);
    /* A stretch that holds a change of hands is split by time, so it had better be short. */
    int64_t rest_ns = MAX(SETTLE_REST_NS, SETTLE_REST_OF_CPU_NS * jobs->cpu_count);
    bool has_rested = clock_monotonic_ns() - jobs->settled_ns > rest_ns;
    if (has_begun) {
        settle(jobs);
    } else if (jobs->census.has_moved_another && has_rested) {
        ledger_settle_long_stretches(jobs->ledger);
        jobs->settled_ns = clock_monotonic_ns();
    } else if (jobs->has_arrival) {
        /*
         * This starts the clocks of groups that take turns. It also charges the past before the
         * task or its folder can change hands again, as the owners remember only one change.
         */
        ledger_drain(jobs->ledger);
    }
    jobs->census.has_moved_another = jobs->has_arrival = false;
}

static void on_wake(int fd UNUSED, short what UNUSED, void *jobs)
{
    catch_up(jobs);
    ledger_follow(jobs);
}

static void on_arrival(struct entry *entry, pid_t pid, void *context)
{
    struct jobs *jobs = context;
    jobs->has_arrival = true;
    inquiries_note_arrival(jobs->inquiries, entry, pid);
}

static struct holders holders_of(const struct stretch *stretch, void *jobs)
{
    return owners_of_stretch(&((struct jobs *)jobs)->owners, stretch);
}

static void on_cpu_lost(int cpu, void *jobs)
{
    notices_forget_cpu(((struct jobs *)jobs)->notices, cpu);
}

static int cpus_follow(struct jobs *jobs, const struct cpu_set *cpus, struct error *err)
{
    jobs->cpu_count = cpu_set_count(cpus);
    int status = notices_follow_cpus(jobs->notices, cpus);
    int ledger_status = ledger_follow_cpus(jobs->ledger, cpus);
    status = status < 0 ? status : ledger_status;
    /* The paranoid level gives EACCES. */
    if (status == -EPERM && !privileges_have(CAP_IPC_LOCK))
        return error_set(err, status,
                         "the rings do not fit the limit on locked memory, unless a seccomp filter "
                         "refuses perf_event_open; grant CAP_IPC_LOCK, or raise `ulimit -l`");
    return status < 0 ? perf_explain(status, err) : 0;
}

static int descriptors_check(const struct jobs_setup *setup, struct error *err)
{
    size_t per_cpu = NOTICES_DESCRIPTORS + TAP_DESCRIPTORS + MAX(setup->software_count, 1);
    int64_t needed = (int64_t)per_cpu * cpu_set_count(setup->cpus);
    if (needed <= setup->spare_descriptors)
        return 0;
    return error_set(err, -EMFILE,
                     "the limit on file descriptors is %" PRId64
                     " too low; raise it (LimitNOFILE, ulimit -Hn)",
                     needed - setup->spare_descriptors);
}

static int finding_start(struct jobs *jobs, struct event_base *loop, const struct jobs_setup *setup,
                         struct error *err)
{
    jobs->notices = notices_create(loop, setup->mounts, on_wake, jobs);
    if (!jobs->notices || roster_init(&jobs->roster, setup->event_count) < 0)
        return error_no_memory(err);
    notices_follow_cpus(jobs->notices, setup->cpus); /* what fails is tried again with the ledger */
    jobs->roster.previous = setup->previous;
    jobs->roster.previous_count = setup->previous_count;
    owners_init(&jobs->owners, &jobs->roster);
    struct error why_not;
    bool has_tracepoints = notices_move_code(jobs->notices, &why_not);
    if (!has_tracepoints)
        log_warning("jobs are found by scanning, which misses short ones and the first moments of "
                    "the rest: %s",
                    why_not.message);
    jobs->census = (struct census){
        setup->layouts,
        &jobs->roster,
        &jobs->owners,
        on_arrival,
        jobs,
        .has_cgroup_ids = tap_can_follow_cgroups(cpu_set_next(setup->cpus, -1)),
        .always_scans = !has_tracepoints || setup->excludes_cpus,
        .mounts = *setup->mounts,
    };
    jobs->cgroup_notices_left = MOST_CGROUP_NOTICES_SAVED;
    return inquiries_create(loop, &jobs->census, setup->reads_environments, ledger_follow, jobs,
                            &jobs->inquiries, err);
}

static int counting_start(struct jobs *jobs, struct event_base *loop,
                          const struct jobs_setup *setup, struct error *err)
{
    struct ledger_setup ledger_setup = {
        .software = setup->software,
        .software_count = setup->software_count,
        .move = notices_move_code(jobs->notices, NULL),
        .has_cgroups = jobs->census.has_cgroup_ids,
        .holders_of = holders_of,
        .catch_up = catch_up,
        .on_cpu_lost = on_cpu_lost,
        .context = jobs,
    };
    jobs->ledger = ledger_create(loop, &ledger_setup);
    if (!jobs->ledger)
        return error_no_memory(err);
    catch_up(jobs);
    ledger_follow(jobs);
    int status = cpus_follow(jobs, setup->cpus, err);
    return ledger_cpu_count(jobs->ledger) > 0 ? 0 : status;
}

DEFINE_CLEANUP(jobs_destroy, struct jobs *)

int jobs_create(struct event_base *loop, const struct jobs_setup *setup, struct jobs **out,
                struct error *err)
{
    CLEANUP(jobs_destroy) struct jobs *jobs = calloc(1, sizeof *jobs);
    if (!jobs) {
        free(setup->previous);
        return error_no_memory(err);
    }
    jobs->previous = setup->previous;
    int status = descriptors_check(setup, err);
    if (status == 0)
        status = finding_start(jobs, loop, setup, err);
    if (status == 0)
        status = counting_start(jobs, loop, setup, err);
    if (status == 0)
        *out = TAKE(jobs);
    return status;
}

void jobs_destroy(struct jobs *jobs)
{
    if (!jobs)
        return;
    ledger_destroy(jobs->ledger);
    inquiries_destroy(jobs->inquiries);
    notices_destroy(jobs->notices);
    owners_deinit(&jobs->owners);
    roster_deinit(&jobs->roster);
    free(jobs->previous);
    free(jobs);
}

const struct group_watcher *jobs_watcher(struct jobs *jobs)
{
    return ledger_watcher(jobs->ledger);
}

struct head_count {
    int running;
    int hidden; /* of those */
};

static void on_head(struct entry *entry, void *context)
{
    struct head_count *count = context;
    count->running += entry->is_running;
    count->hidden += entry->is_running && entry->is_hidden;
}

static struct head_count heads_count(struct jobs *jobs)
{
    struct head_count count = {0};
    roster_visit(&jobs->roster, on_head, &count);
    return count;
}

static void review(struct jobs *jobs)
{
    struct head_count count = heads_count(jobs);
    if (count.hidden > 0)
        jobs->by_task_until_ns = clock_monotonic_ns() + BY_TASK_MEMORY_NS;
    ledger_set_has_jobs(jobs->ledger, count.running > 0);
    census_review(&jobs->census);
}

void jobs_tick(struct jobs *jobs, const struct cpu_set *cpus)
{
    struct error why;
    if (cpus_follow(jobs, cpus, &why) < 0)
        complaint_raise(&jobs->cpu_failure, "jobs are not counted on some CPUs: %s", why.message);
    else
        complaint_clear(&jobs->cpu_failure, "jobs are counted on all CPUs again");
    ledger_tick(jobs->ledger);
    if (!notices_move_code(jobs->notices, NULL))
        settle(jobs);
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns - jobs->swept_ns >= SWEEP_REST_NS) {
        owners_sweep(&jobs->owners, now_ns);
        jobs->swept_ns = now_ns;
    }
    review(jobs);
    inquiries_tick(jobs->inquiries);
    ledger_follow(jobs);
    allowances_renew(jobs);
}

/* Allowances are renewed by the tick, so it comes each second while any is in use. */
bool jobs_may_rest(const struct jobs *jobs)
{
    return jobs->exec_count == 0 && jobs->cgroup_notices_left == MOST_CGROUP_NOTICES_SAVED &&
           notices_wakes(jobs->notices) == WAKES_ON_CGROUPS_AND_EXECS &&
           !jobs->census.always_scans && !jobs->census.wants_scan &&
           inquiries_may_rest(jobs->inquiries) && ledger_may_rest(jobs->ledger);
}

double jobs_settle(struct jobs *jobs)
{
    settle(jobs);
    return report_job_seconds(&jobs->roster);
}

int jobs_report(struct jobs *jobs, const struct node_counts *node, run_counts_fn *deliver,
                void *context)
{
    review(jobs);
    int64_t lost_ns = ledger_losses(jobs->ledger).lost_ns;
    double all_ns = (double)(node->to_ns - node->from_ns) * jobs->cpu_count;
    return report_runs(&jobs->roster, node, lost_ns, 1 - (double)lost_ns / MAX(all_ns, 1), deliver,
                       context);
}

double jobs_throttled_share(const struct jobs *jobs, double seconds)
{
    double share = (double)ledger_losses(jobs->ledger).throttled_ns / NS_PER_SEC / seconds;
    return share > NEGLIGIBLE_THROTTLED_SHARE ? MIN(share, 1) : 0;
}

void jobs_start_window(struct jobs *jobs, int64_t now_ns)
{
    jobs->storms += ledger_losses(jobs->ledger).storms;
    ledger_start_window(jobs->ledger);
    roster_start_window(&jobs->roster, now_ns);
}

int jobs_replan(struct jobs *jobs, const struct jobs_setup *setup)
{
    int status = roster_set_event_count(&jobs->roster, setup->event_count);
    if (status == 0)
        ledger_replan(jobs->ledger, setup->software, setup->software_count);
    return status;
}

void jobs_set_finding(struct jobs *jobs, const struct jobs_setup *setup, bool differ)
{
    if (differ)
        settle(jobs); /* what has been done so far is charged by the old layouts */
    jobs->census.layouts = setup->layouts;
    jobs->census.always_scans = !notices_move_code(jobs->notices, NULL) || setup->excludes_cpus;
    if (!differ)
        return;
    inquiries_renew(jobs->inquiries, setup->reads_environments);
    census_scan(&jobs->census);
    ledger_follow(jobs);
}

uint64_t jobs_run_at(const struct jobs *jobs, pid_t pid, uint64_t cgroup_id, int64_t time_ns)
{
    return owners_run_at(&jobs->owners, pid, cgroup_id, time_ns);
}

struct choosing {
    job_choose_fn *choose;
    void *context;
    bool has_any;
};

static void on_candidate(struct entry *entry, void *context)
{
    struct choosing *choosing = context;
    entry->is_chosen = entry->is_running && choosing->choose(&entry->job, choosing->context);
    choosing->has_any |= entry->is_chosen;
}

size_t jobs_list_processes(struct jobs *jobs, job_choose_fn *choose, void *context, pid_t *pids,
                           size_t room)
{
    struct choosing choosing = {choose, context, false};
    roster_visit(&jobs->roster, on_candidate, &choosing);
    return choosing.has_any ? owners_list_chosen(&jobs->owners, pids, room) : 0;
}

const struct job *jobs_find(const struct jobs *jobs, uint64_t run)
{
    const struct entry *entry = roster_find_run(&jobs->roster, run);
    return entry ? &entry->job : NULL;
}

uint64_t jobs_dropped(const struct jobs *jobs)
{
    return jobs->roster.dropped + jobs->owners.dropped;
}

json_t *jobs_status(struct jobs *jobs)
{
    int running = heads_count(jobs).running;
    struct error why;
    bool has_tracepoints = notices_move_code(jobs->notices, &why);
    if (!has_tracepoints)
        error_prepend(&why, "jobs are found by scanning");
    uint64_t storms = jobs->storms + ledger_losses(jobs->ledger).storms;
    const char *reason = jobs->cpu_failure.message[0] ? jobs->cpu_failure.message : why.message;
    return json_pack(
        "{ss so si ss ss sI sI sI sI}", "state", "active", "reason", json_from_text(reason),
        "running", running, "finding", has_tracepoints ? "notices" : "scans", "counting",
        jobs->owners.is_by_task ? "at every switch" : "at switches between cgroups", "storms",
        (json_int_t)storms, "remembered", (json_int_t)jobs->roster.by_run.count, "processes",
        (json_int_t)jobs->owners.tasks.count, "dropped", (json_int_t)jobs_dropped(jobs));
}
