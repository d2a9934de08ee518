/*
 * Which threads are in a call that can hang, and on whose account. While one hangs on a user's
 * memory or files, no other tries that user's, so one user cannot use up the threads.
 * Any thread may call these.
 */
#pragma once

#include <pthread.h>

#include "jobs/identity/inquirer.h"

enum {
    HAZARD_MAX_THREADS = 8
};

#define HAZARD_PATIENCE_NS (100 * NS_PER_MS)
#define HAZARD_NAME_SERVICE JOB_NO_UID /* in place of a user */

struct hazard {
    bool is_entered;
    bool has_news;
    uid_t account;
    int64_t since_ns;
    struct inquiry_finding so_far;
};

/* Starts with its lock initialised, and the rest 0. */
struct hazards {
    pthread_mutex_t lock;
    struct hazard slots[HAZARD_MAX_THREADS];
};

/* NULL if the call is not to be made. `so_far`, which may be NULL, is the answer if it hangs. */
struct hazard *hazards_enter(struct hazards *hazards, uid_t account,
                             const struct inquiry_finding *so_far);
void hazards_leave(struct hazards *hazards, struct hazard *hazard);

/* What a thread had learnt before it hung. Each is given once. */
bool hazards_salvage(struct hazards *hazards, struct inquiry_finding *out);
