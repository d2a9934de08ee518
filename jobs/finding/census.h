/*
 * Keeps the roster and the owners true to the node's cgroups: from notices as things happen, and by
 * scanning the hierarchies at the start, after a loss, and wherever notices cannot be had. One
 * thread at a time.
 */
#pragma once

#include "jobs/finding/notices.h"
#include "jobs/finding/owners.h"

struct census {
    const struct layouts *layouts;
    struct roster *roster;
    struct owners *owners;
    /* A process has come into the job, or the job has been found. `pid` may be 0. */
    void (*on_arrival)(struct entry *entry, pid_t pid, void *context);
    void *context;
    bool has_cgroup_ids; /* perf's records have them */
    bool always_scans;
    struct mounts mounts;

    /* The rest starts as zeros. */
    struct hierarchies hierarchies;
    bool wants_scan;
    bool is_behind; /* notices have been lost since the last scan */
    int64_t scanned_ns;
    int64_t scan_cost_ns;
    size_t hidden_count; /* jobs that perf's cgroups do not show, running or about to */
    bool
        has_moved_another; /* a process changed hands, perhaps while it ran; the caller resets it */
};

/* Takes notices about folders and moves. */
void census_apply(struct census *census, const struct notice *notice);

void census_note_loss(struct census *census);

void census_scan(struct census *census);

/* Scans if that is wanted, but never for more than a small share of the time. */
void census_scan_if_due(struct census *census);

/* Begins and ends jobs by the tasks that they have, once the accounts are up to date. */
void census_review(struct census *census);

/* The processes that are in the job's folder now are another run. */
void census_split(struct census *census, struct entry *entry);

/* To be called when a job has begun or ended, or its folders have changed. */
void census_recount(struct census *census, struct entry *entry);
