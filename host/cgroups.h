/* The mounted cgroup hierarchies, v1 and v2, their folders and the processes in them. Read only. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "host/process.h"

enum {
    MAX_HIERARCHIES = 16
};

struct hierarchy {
    int number;      /* the kernel's; 0 is v2 */
    char mount[256]; /* where it is mounted */
    char root[256];  /* the folder that is mounted there, with no slash at the end */
    bool is_whole;   /* that is the top of all, whatever our cgroup namespace */
};

/* Starts as {0}. */
struct hierarchies {
    struct hierarchy list[MAX_HIERARCHIES];
    int count;
    int of_perf; /* the one whose folders perf events know by their inode, or -1 */
};

/*
 * Adds those that are new, so an index stays good. Of the mounts at or below the folder `below`,
 * which may be empty, each gets the one that shows most. `proc_self` is /proc/self outside tests.
 */
void hierarchies_load(struct hierarchies *all, const char *proc_self, const char *below);

/* The index, or -1. */
int hierarchies_find(const struct hierarchies *all, int number);

/* From the kernel's path of a folder to its path below the mount. NULL if it is not below it. */
const char *hierarchy_locate(const struct hierarchy *hierarchy, const char *path);

/* Fails if the kernel's paths cannot be located, as in a container with only its own cgroup. */
int hierarchies_check(const struct hierarchies *all, struct error *err);

/* `path` is below the mount, and "/" for the top. */
typedef void cgroup_visit_fn(const char *path, uint64_t inode, void *context);

/* Visits the folder `path` and those below it, parents first, to a depth. False if too many. */
bool cgroup_walk(const char *mount, const char *path, cgroup_visit_fn *visit, void *context);

/* The processes that are right in one folder. True if it also has some that have no pid here. */
bool cgroup_list_processes(const char *mount, const char *path, pid_visit_fn *visit, void *context);
