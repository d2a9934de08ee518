/*
 * What happens on a full node under Slurm, as records. A job has 4 processes and 50 threads, and
 * shares its CPU with about three others. In a second, each CPU switches between jobs 250 times,
 * replaces a thread, and every other second runs a short program. A job lasts 1,000 s.
 */
#pragma once

#include "bench/replay/programs.h"
#include "host/mounts.h"

enum {
    TRAFFIC_MAX_JOBS = 1000,
    JOB_THREADS = 50,
};

struct node_size {
    int cpus;
    int jobs;
};

/* The jobs arrive within 20 s. Their cgroups are plain folders, made in `folder`. */
int traffic_start(struct node_size size, const struct program *programs, const char *folder,
                  const struct mounts *mounts, struct error *err);

/* Lets that much time pass, which is a millisecond at most. */
void traffic_advance(int64_t duration_ns);

uint64_t traffic_sample_count(void);
