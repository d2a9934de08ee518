/*
 * Finds the node's jobs and counts for each of them. Whatever goes wrong after the start shows in
 * the states of the values and in the status; it is never an error here. It belongs to the loop's
 * thread.
 *
 *     identity/ ──> finding/ ──> roster <── counting/
 *                                  └──> report
 */
#pragma once

#include "host/mounts.h"
#include "jobs/counting/ledger.h"
#include "jobs/report.h"
#include "model/json.h"

struct jobs_setup {
    const struct layouts *layouts; /* must outlive the jobs */
    const struct mounts *mounts;
    bool reads_environments;
    size_t event_count;
    const struct software_event *software; /* GROUP_MAX_MEMBERS at most */
    size_t software_count;
    const struct cpu_set *cpus;
    bool excludes_cpus;
    int64_t
        spare_descriptors; /* that it may use, past those for the groups that it will be told of */
    struct job *previous;  /* those that an earlier agent left running; it takes them over */
    size_t previous_count;
};

struct jobs;

int jobs_create(struct event_base *loop, const struct jobs_setup *setup, struct jobs **out,
                struct error *err);
void jobs_destroy(struct jobs *jobs);

/* To be told of the node's own groups, which must close before the jobs are destroyed. */
const struct group_watcher *jobs_watcher(struct jobs *jobs);

/* To be called about once a second. */
void jobs_tick(struct jobs *jobs, const struct cpu_set *cpus);

/* Whether the next tick may be some seconds in coming. Each turn of the loop can change that. */
bool jobs_may_rest(const struct jobs *jobs);

/* Brings the accounts up to now, and returns the seconds that jobs have had on CPUs in the window.
 */
double jobs_settle(struct jobs *jobs);

/* Splits what the node has counted since the window opened, just after jobs_settle(). */
int jobs_report(struct jobs *jobs, const struct node_counts *node, run_counts_fn *deliver,
                void *context);

/*
 * The largest share of a window of this length in which the kernel throttled the clocks of one
 * CPU's groups. Counts, the node's too, may be short by as much. 0 if it is negligible.
 */
double jobs_throttled_share(const struct jobs *jobs, double seconds);

void jobs_start_window(struct jobs *jobs, int64_t now_ns);

/*
 * For other counters, just after jobs_start_window(). It forgets the groups that it was told of.
 * Only the events of `setup` are read. If it fails, nothing has changed.
 */
int jobs_replan(struct jobs *jobs, const struct jobs_setup *setup);

/*
 * Takes the layouts, `reads_environments` and `excludes_cpus` of `setup`. If those `differ`, jobs
 * are looked for at once: runs that still match go on, and the others end.
 */
void jobs_set_finding(struct jobs *jobs, const struct jobs_setup *setup, bool differ);

/* The run that a task belonged to, up to LINGER_NS ago. Call jobs_catch_up() first. */
void jobs_catch_up(struct jobs *jobs);
uint64_t jobs_run_at(const struct jobs *jobs, pid_t pid, uint64_t cgroup_id, int64_t time_ns);

/*
 * Puts up to `room` processes of the running jobs that `choose` takes into `pids`, and returns how
 * many there are.
 */
typedef bool job_choose_fn(const struct job *job, void *context);
size_t jobs_list_processes(struct jobs *jobs, job_choose_fn *choose, void *context, pid_t *pids,
                           size_t room);

/* Or NULL. It lasts until the jobs next change. */
const struct job *jobs_find(const struct jobs *jobs, uint64_t run);

/* Jobs, processes and folders that full tables had no room for, since the start. */
uint64_t jobs_dropped(const struct jobs *jobs);

/* The `jobs` object of `perfgauge status --json`. */
json_t *jobs_status(struct jobs *jobs);
