/*
 * Whose a task is at a given time: by the id of its cgroup where perf has that, and by its pid for
 * the rest. Both remember a little of the past, because notices are applied before the readings
 * and samples of the same time are. One thread at a time.
 */
#pragma once

#include "jobs/counting/timeline.h"
#include "jobs/roster.h"

enum {
    BY_ENVIRONMENT = MAX_HIERARCHIES, /* in place of a hierarchy's index */
    OWNERS_RECENT_FORKS = 4096,
    OWNERS_PID_CLASSES = 1024,
};

/* Why a process is thought to be a job's. */
struct claim {
    struct entry *entry; /* NULL if it is in none, as far as this hierarchy goes */
    int hierarchy;
    int64_t since_ns;
    bool is_move; /* it may have been running at that moment */
};

struct fork {
    pid_t parent;
    pid_t child;
    int64_t time_ns;
};

struct owners {
    struct roster *roster;
    int perf_hierarchy; /* or -1 */
    bool is_by_task;    /* some job is known only by its pids */
    struct map tasks;   /* by pid; one that is in no job is left out */
    struct map folders; /* by inode: all of perf's hierarchy */
    uint8_t scan;       /* counts scans, to tell what the latest has not seen */
    uint64_t dropped;
    struct fork forks[OWNERS_RECENT_FORKS]; /* the latest, in a circle */
    uint64_t fork_count;

    /* These say when a record's cgroup tells all, which saves a cache miss in `tasks`. */
    uint64_t claimants;                    /* a bit for each hierarchy that has claimed a task */
    int64_t handed_ns[OWNERS_PID_CLASSES]; /* when one last changed hands, by its pid's remainder */
};

void owners_init(struct owners *owners, struct roster *roster);
void owners_deinit(struct owners *owners);

void owners_add_folder(struct owners *owners, uint64_t inode, struct entry *entry, int64_t time_ns);
void owners_remove_folder(struct owners *owners, uint64_t inode, int64_t time_ns);

/* True if the process changes hands. A claim does not beat a higher one of another hierarchy. */
bool owners_claim(struct owners *owners, pid_t pid, struct claim claim);

/* To follow a move's claim, if that has changed the process's hands. */
void owners_note_destination(struct owners *owners, pid_t pid, uint64_t cgroup_id);

/* Claims a process that was found late, and what has descended from it, orphans too. */
void owners_claim_tree(struct owners *owners, pid_t pid, struct claim claim);

void owners_note_fork(struct owners *owners, pid_t parent, pid_t child, int64_t time_ns);
void owners_note_exit(struct owners *owners, pid_t pid, int64_t time_ns);

/* The job that has claimed the process, or NULL. */
struct entry *owners_of_process(const struct owners *owners, pid_t pid);

/* Puts up to `room` processes of the chosen entries into `pids`, and returns how many there are. */
size_t owners_list_chosen(struct owners *owners, pid_t *pids, size_t room);

/* Folders, and claims by cgroups, that are not renewed between these two calls are gone. */
void owners_begin_scan(struct owners *owners);
void owners_end_scan(struct owners *owners, int64_t now_ns);

/* Notices deaths that went unreported, and forgets what has lingered enough. */
void owners_sweep(struct owners *owners, int64_t now_ns);

struct holders owners_of_stretch(const struct owners *owners, const struct stretch *stretch);
uint64_t owners_run_at(const struct owners *owners, pid_t pid, uint64_t cgroup_id, int64_t time_ns);
