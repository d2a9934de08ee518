/* What this node is made of, as sysfs and procfs tell it: its CPU model, sockets and PMUs. */
#pragma once

#include <limits.h>

#include "base/cleanup.h"
#include "host/cpus.h"
#include "host/mounts.h"

enum {
    PMU_MAX_NAME = 63,
    NODE_MAX_SOCKETS = 32,
};

#define NODE_NO_PMU                                                                                \
    "this node has no hardware counters (PMU); on a virtual machine, turn on the virtual PMU or "  \
    "choose an instance type that has one"

enum pmu_kind {
    PMU_SOFTWARE,
    PMU_CORE,   /* the few counters inside each CPU, which all tools compete for */
    PMU_UNCORE, /* shared by a socket or a die, and read from one CPU of each */
    PMU_OTHER,  /* on every CPU and not scarce, such as msr and tracepoint */
};

struct pmu {
    char name[PMU_MAX_NAME + 1];
    enum pmu_kind kind;
    uint32_t type;
    bool has_cpu_list; /* a core PMU that names its CPUs, as on hybrid and Arm machines */
};

static inline bool pmu_is_hardware(const struct pmu *pmu)
{
    return pmu->kind == PMU_CORE || pmu->kind == PMU_UNCORE;
}

struct node {
    char sysfs[PATH_MAX / 2];
    struct mounts mounts;   /* the usual ones, until its owner sets others */
    char cpu_model[64];     /* "GenuineIntel-6-8F-4", "AuthenticAMD-19-11-1", "arm-41-D0C" */
    struct cpu_set allowed; /* all but those that the config excludes */
    struct pmu *pmus;       /* always with "software" and at least one core PMU */
    size_t pmu_count;
    size_t core_pmu_count; /* as sysfs lists them: 0 in most virtual machines */
    int64_t package_ids[NODE_MAX_SOCKETS];
    int socket_count;
};

/* `cpu_model` may be NULL, for the real one. */
int node_create(const char *sysfs, const char *cpu_model, const struct cpu_set *excluded,
                struct node **out, struct error *err);
void node_destroy(struct node *node);
DEFINE_CLEANUP(node_destroy, struct node *)

/* The CPUs that are online and allowed. */
int node_usable_cpus(const struct node *node, struct cpu_set *out, struct error *err);

/* Sockets are numbered from 0 in order of their ids. -1 for one that was not there at the start. */
int node_socket_of(const struct node *node, int cpu);

/* Where to open the PMU's events. It is read anew, because hotplug changes it. */
int node_pmu_cpus(const struct node *node, const struct pmu *pmu, struct cpu_set *out,
                  struct error *err);

/* Those of them that are online and allowed. */
int node_pmu_usable_cpus(const struct node *node, const struct pmu *pmu, struct cpu_set *out,
                         struct error *err);

/* The path of `file` in the PMU's folder. */
struct pmu_path {
    char text[PATH_MAX];
};
struct pmu_path node_pmu_path(const struct node *node, const struct pmu *pmu, const char *file);

/* How long events stay on the PMU when they have to take turns. */
int64_t node_pmu_turn_ns(const struct node *node, const struct pmu *pmu);

/* Whether the NMI watchdog holds a counter on each CPU. */
bool node_has_watchdog(void);
