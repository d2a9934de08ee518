/*
 * Where the node's own file systems are, which in a container is not where they usually are: a
 * plain value that can be copied between threads and processes.
 *
 * Processes are always read from /proc, never from `procfs`. The kernel gives us pids of our own
 * namespace, and in the procfs of another they would be other processes.
 */
#pragma once

#include "base/settings.h"

enum {
    MOUNT_PATH_BYTES = 200
};

/* Each is absolute, with no link in it and no slash at its end. */
struct mounts {
    char procfs[MOUNT_PATH_BYTES];   /* for what describes the whole node, such as kallsyms */
    char cgroupfs[MOUNT_PATH_BYTES]; /* has the hierarchies at or below it; empty for anywhere */
    char tracefs[MOUNT_PATH_BYTES];  /* empty for wherever it can be had */
    char pod_logs[MOUNT_PATH_BYTES]; /* in which the kubelet has a folder for each pod */
};

#define MOUNTS_USUAL ((struct mounts){.procfs = "/proc", .pod_logs = "/var/log/pods"})

/* Reads the keys that have the fields' names. It also fails if /proc does not have our pids. */
int mounts_read(cfg_t *section, struct mounts *out, struct error *err);

/* Whether our pids are the kernel's own, as they are outside containers. If not, says the cost. */
int pid_namespace_check(struct error *err);

bool cgroup_namespace_is_the_nodes(void);
