/*
 * The profiler processes that an agent has started: the present one, and those that were killed
 * but have not ended. Nothing here blocks but brood_await(). It starts as {0}. One thread.
 */
#pragma once

#include <stdbool.h>

#include "host/process.h"

enum {
    BROOD_MAX_UNREAPED = 4, /* killed, but held in the kernel by a hung file system */
};

struct brood {
    pid_t pid; /* of the present one, or 0. Set it only after brood_reap() has found room. */
    int64_t cpu_ns;
    int64_t ended_cpu_ns;
    pid_t unreaped[BROOD_MAX_UNREAPED];
};

/* Collects those that have ended. Returns whether there is room for another child. */
bool brood_reap(struct brood *brood);

/* Kills the present one, if there is one. */
void brood_kill(struct brood *brood);

/* Waits until all that were killed have ended, or the deadline. */
void brood_await(struct brood *brood, int64_t deadline_ns);

int brood_count_unreaped(const struct brood *brood);

/* The CPU time of all so far, which never falls, and the present one's memory. */
struct process_usage brood_usage(struct brood *brood);
