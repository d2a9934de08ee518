/*
 * Counting per job on all CPUs, at a cost that depends on neither the jobs nor their threads: a
 * post on each CPU, kept in step with hotplug and with the node's own groups. It belongs to the
 * loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "base/cleanup.h"
#include "jobs/counting/post.h"

struct software_event {
    int event; /* its number among an account's meters */
    struct perf_code code;
};

struct ledger_setup {
    const struct software_event *software; /* GROUP_MAX_MEMBERS at most */
    size_t software_count;
    const struct perf_code *move; /* as for a tap; it must outlive the ledger */
    bool has_cgroups;
    holders_fn *holders_of;
    /* Returns the time up to which `holders_of` is right. It must not call the ledger. */
    int64_t (*catch_up)(void *context);
    /* The CPU has been offline for a moment, which has ended all events on it. */
    void (*on_cpu_lost)(int cpu, void *context);
    void *context;
};

struct ledger;

/* It has no CPU yet. NULL if memory runs out. */
struct ledger *ledger_create(struct event_base *loop, const struct ledger_setup *setup);
void ledger_destroy(struct ledger *ledger);

/* Groups that it is told of are read at the switches too. */
const struct group_watcher *ledger_watcher(struct ledger *ledger);

/*
 * Forgets the groups that it was told of, and counts these software events from now on. Those that
 * it has counted from the start go on without a gap. It charges nothing meanwhile.
 */
void ledger_replan(struct ledger *ledger, const struct software_event *software, size_t count);

/* Opens and closes posts, and replaces dead ones. Returns the last failure. */
int ledger_follow_cpus(struct ledger *ledger, const struct cpu_set *cpus);
size_t ledger_cpu_count(const struct ledger *ledger);

/* Whether to read at every switch, for jobs that perf's cgroups do not show. */
void ledger_set_by_task(struct ledger *ledger, bool is_by_task);
bool ledger_is_by_task(const struct ledger *ledger);

/* Whether any job is running. It takes effect with the next drain. */
void ledger_set_has_jobs(struct ledger *ledger, bool has_jobs);

/* Charges what has been recorded. */
void ledger_drain(struct ledger *ledger);

/* To be called once a second. It renews each CPU's allowance of records. */
void ledger_tick(struct ledger *ledger);

/* Whether so little of the allowances is used that the tick can wait. */
bool ledger_may_rest(const struct ledger *ledger);

/*
 * Charges everything up to now, even on a CPU that has not switched for long. It takes a third of
 * a millisecond for each 16 CPUs.
 */
void ledger_settle(struct ledger *ledger);

/*
 * The same after a move, for the CPUs whose last reading is older than settling all would take. The
 * error of a split by time goes with the shorter part, so the others would gain nothing.
 */
void ledger_settle_long_stretches(struct ledger *ledger);

struct ledger_losses {
    int64_t lost_ns;      /* of CPU time, busy or idle, in which it is not known who ran */
    int64_t throttled_ns; /* the most that one CPU's groups may have stood still */
    uint64_t storms;      /* times that a CPU used up its allowance */
};

/* In the open window. */
struct ledger_losses ledger_losses(const struct ledger *ledger);
void ledger_start_window(struct ledger *ledger);
