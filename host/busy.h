/* The CPUs' busy time, from the kernel's own accounting. A CPU-wide cpu-clock counts idling too. */
#pragma once

#include "host/cpus.h"
#include "host/file.h"

/* Starts as {0}. */
struct busy_meter {
    struct buffer ticks;   /* uint64_t by CPU: the last reading plus 1, or 0 if there was none */
    uint64_t stolen_ticks; /* from all CPUs by a hypervisor since boot, as of the last reading */
    struct kept_file stat;
};

/* The seconds that `cpus` spent in tasks and interrupts since the last call. */
int busy_meter_read(struct busy_meter *meter, const char *procfs, const struct cpu_set *cpus,
                    double *seconds);

double busy_meter_stolen_seconds(const struct busy_meter *meter);

/* A reading from the text of /proc/stat, in ticks. */
int busy_meter_feed(struct busy_meter *meter, const char *stat, const struct cpu_set *cpus,
                    uint64_t *ticks);

void busy_meter_deinit(struct busy_meter *meter);
