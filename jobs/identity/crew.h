/*
 * The threads that answer inquiries, and their queues. One thread does the work. When it hangs
 * another is started, and whichever of them is later left without work ends. The threads share the
 * crew with its owner, who may therefore leave at any time. These calls are the owner's.
 */
#pragma once

#include "jobs/identity/claims.h"
#include "jobs/identity/inquirer.h"

enum {
    CREW_MAX_INQUIRIES = 1024 /* of each kind, from the question to the taking of its answer */
};

struct crew;

int crew_create(claimants included, const char *pod_logs, struct crew **out);
void crew_abandon(struct crew *crew);

int crew_ask(struct crew *crew, const struct inquiry *inquiry);

/* It is readable until crew_take() has returned false. */
int crew_fd(const struct crew *crew);
bool crew_take(struct crew *crew, struct inquiry_finding *out);

/* What a thread had learnt before it hung. */
bool crew_salvage(struct crew *crew, struct inquiry_finding *out);

enum crew_state {
    CREW_IDLE,
    CREW_BUSY,
    CREW_STUCK, /* inquiries wait, and no more threads can be started */
};

/* Replaces a thread that hangs. To be called every HAZARD_PATIENCE_NS until the crew is idle. */
enum crew_state crew_tend(struct crew *crew);
