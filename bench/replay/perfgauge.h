/*
 * The agent's and the profiler's parts, wired as in agent/cycle.c and profiler/serve.c but in one
 * thread. Whenever one of them would sleep, the simulated node goes on.
 */
#pragma once

#include "agent/setup.h"
#include "bench/replay/traffic.h"
#include "model/message.h"

/* Of one window. */
struct outcome {
    const struct window *window; /* lasts until the next one */
    uint64_t dropped;            /* by the tables of the profiler, the jobs and history */
    uint64_t unwatched;          /* runs and workloads that the alerts had no place for */
};

/* The kernel and the traffic must have started. History goes into `folder`. */
int perfgauge_start(const struct setup *setup, struct node_size size, const char *folder,
                    struct error *err);

int perfgauge_run_window(struct outcome *out, struct error *err);

/* What history has of the last window. */
int perfgauge_recall(struct message *out, struct error *err);

/* Of the process's heap, over the moments at which a window was cut or stored. */
int64_t perfgauge_peak_bytes(void);
int64_t perfgauge_heap_bytes(void);
