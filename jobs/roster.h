/*
 * The jobs that the agent knows: those that run, those whose folders are still there, and those
 * that have ended and are still to be reported or may still be asked about. One thread at a time.
 */
#pragma once

#include "base/map.h"
#include "host/cgroups.h"
#include "jobs/counting/account.h"
#include "jobs/identity/layouts.h"

enum {
    ROSTER_MAX_ENTRIES = 16384,
    ROSTER_MAX_PER_USER = 512, /* of the jobs that users can make up themselves */
};

/* How long a process or folder that is gone is remembered, for records that are still on their way.
 */
#define LINGER_NS (15 * NS_PER_SEC)

struct entry {
    struct job job;
    enum job_rank rank;
    bool is_made_by_user;
    uint64_t key;   /* what its folder or environment is looked up by */
    char *folder;   /* its path below the mounts; NULL if it has no cgroup */
    unsigned holds; /* by tasks, folders and inquiries that point here */

    uint64_t inodes[MAX_HIERARCHIES]; /* of its folder in each; 0 where there is none */
    uint32_t removed_from;            /* a bit for each hierarchy that had the folder */
    uint32_t scanned_in;
    bool is_hidden; /* perf's cgroups do not show it */

    /* Times are monotonic. */
    int task_count;
    bool is_running;
    pid_t left_pid;     /* the task that left it last */
    int64_t left_ns;    /* and when */
    int64_t ended_ns;   /* while it is not running */
    int64_t checked_ns; /* when its folders were last searched for tasks */
    int64_t
        populated_until_ns; /* the search found some that are not counted; it need not be redone */
    int64_t reported_ns;    /* up to when windows have covered it; 0 if it has not begun */
    bool is_due;            /* it belongs in the open window */
    bool is_rough;          /* in the open window, some of its tasks were found late */
    bool began_unseen;
    bool is_chosen; /* by the last listing of processes */
    struct account account;

    struct {
        bool is_complete;
        bool is_refilled; /* its folder was empty, so the newcomers may be another job */
        bool is_listed;
        int count;
        pid_t hint;
        int64_t due_ns;
    } asking;
};

struct roster {
    size_t event_count;
    struct entry system;
    struct entry unattributed; /* also stands for the jobs that there was no room for */
    struct map by_run;         /* struct entry *; owns them */
    struct map by_key;         /* struct entry *; the latest run of each */
    uint64_t boot;
    uint64_t seed;
    const struct job *previous; /* the runs of an earlier agent; not owned */
    size_t previous_count;
    uint64_t dropped;
};

int roster_init(struct roster *roster, size_t event_count);
void roster_deinit(struct roster *roster);

struct entry *roster_find(const struct roster *roster, uint64_t key);
struct entry *roster_find_run(const struct roster *roster, uint64_t run);

/*
 * A new run, which takes over the key. `folder` is copied. Past the caps it is counted as dropped,
 * and is NULL for a user's own doing, else `unattributed`.
 */
struct entry *roster_add(struct roster *roster, uint64_t key, const struct job *job,
                         enum job_rank rank, const char *folder);

/* Frees the key for the next run. */
void roster_unlist(struct roster *roster, const struct entry *entry);

/* Marks a run that has not begun by something that lasts. If an earlier agent left it, it goes on.
 */
void roster_mark(struct roster *roster, struct entry *entry, uint64_t lasting, bool may_resume);

/* `visit` must not add entries. */
typedef void entry_visit_fn(struct entry *entry, void *context);
void roster_visit(struct roster *roster, entry_visit_fn *visit, void *context);

/* Clears the accounts, and frees the entries that are done with. */
void roster_start_window(struct roster *roster, int64_t now_ns);

/* Just after roster_start_window(). If it fails, the count stays as it was. */
int roster_set_event_count(struct roster *roster, size_t event_count);

static inline bool entry_is_job(const struct entry *entry)
{
    return entry && run_is_job(entry->job.run);
}

/* Points `*place` at `entry`, and lets go of the one that it pointed at. Either may be NULL. */
void entry_point(struct entry **place, struct entry *entry);

bool entry_has_folder(const struct entry *entry);

/* A run that had ended goes on, as when a Slurm job has been empty between two steps. */
void entry_begin(struct entry *entry, int64_t time_ns);
void entry_end(struct entry *entry, int64_t time_ns);
