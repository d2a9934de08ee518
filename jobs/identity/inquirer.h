/*
 * What only a job's processes can tell: its user, its name, and the id that its user knows. Reading
 * a process's memory or a user's name can hang, so it is done on other threads. Everything here is
 * called from the loop's thread, and none of it blocks.
 */
#pragma once

#include <event2/event.h>

#include "jobs/identity/layouts.h"

enum inquiry_kind {
    INQUIRY_FOLDER,  /* about the job that has this cgroup folder */
    INQUIRY_PROCESS, /* whether this process's environment names a job */
};

struct inquiry {
    enum inquiry_kind kind;
    struct job job; /* for a folder: all that is known so far */
    enum job_rank rank;
    const char *folder; /* absolute; it is copied */
    pid_t pid;          /* for a folder: one that has just come in or begun a program, or 0 */
    int64_t time_ns;    /* the asker's own; it comes back unchanged */
};

struct inquiry_finding {
    enum inquiry_kind kind;
    /*
     * For a folder: the job that was asked about, with what was learnt. For a process: the job that
     * it names, with no run and no mark; a process that names none gets no finding. `start` is when
     * the oldest process that was looked at began, or 0 if there was none.
     */
    struct job job;
    bool is_complete; /* asking again would bring nothing more */
    pid_t pid;
    int64_t time_ns;
};

typedef void finding_fn(const struct inquiry_finding *finding, void *context);

struct inquirer;

/* `layouts` must outlive it. `on_finding` is called from the loop. */
int inquirer_create(struct event_base *loop, const struct layouts *layouts, const char *pod_logs,
                    finding_fn *on_finding, void *context, struct inquirer **out,
                    struct error *err);

/* Does not wait for a thread that hangs. */
void inquirer_destroy(struct inquirer *inquirer);

/*
 * -EBUSY if too many are waiting. Folders go before processes. If the answer hangs, what is known
 * so far comes as an incomplete finding, and a second one follows if the hang ever ends.
 */
int inquirer_ask(struct inquirer *inquirer, const struct inquiry *inquiry);
