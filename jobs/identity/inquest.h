/* The work of answering one inquiry. It runs on a thread that can afford to hang. */
#pragma once

#include "jobs/identity/claims.h"
#include "jobs/identity/hazards.h"
#include "jobs/identity/users.h"

/* One thread's means. */
struct inquest {
    struct hazards *hazards;
    claimants included;
    const char *pod_logs; /* the folder in which the kubelet has one for each pod */
    struct users users;
};

enum inquest_outcome {
    INQUEST_FOUND,
    INQUEST_NOTHING,
    INQUEST_TOO_EARLY, /* the process cannot be read just now; only if `can_wait` */
};

enum inquest_outcome inquest_hold(struct inquest *inquest, const struct inquiry *inquiry,
                                  bool can_wait, struct inquiry_finding *out);
