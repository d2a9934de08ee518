/* The capped table of workloads. Starts as {0}. */
#pragma once

#include "alerts/watch/workload.h"

enum {
    REGISTER_SIZE = 48
};

struct workload_register {
    struct workload *places[REGISTER_SIZE]; /* NULL where free */
    uint64_t dropped;
};

void register_deinit(struct workload_register *table);

/* These give a place, or -1. */
int register_find(const struct workload_register *table, uint64_t key);
int register_find_run(const struct workload_register *table, uint64_t run);

/* The workload whose last run had the same lasting id, and has gone. */
int register_find_predecessor(const struct workload_register *table, const struct job *job);

/*
 * Makes room if need be, at the cost of the user who has most. `in_use` tells, by place, which have
 * a run now. Those with a finding stay, and so do services while they have no more than their part.
 */
int register_add(struct workload_register *table, const struct identity *identity,
                 const struct job *job, const struct presence *in_use, int64_t now);
