/*
 * From a cgroup's path to the job that it belongs to: the layouts of the schedulers that we know,
 * and the config's own rules. They are made once and then only read.
 */
#pragma once

#include "base/settings.h"
#include "model/job.h"

/* A task that is in two jobs belongs to the higher: a Slurm job lies inside slurmd's service. */
enum job_rank {
    RANK_NONE,
    RANK_SERVICE,
    RANK_ENVIRONMENT,
    RANK_CONTAINER,
    RANK_BATCH,
    RANK_RULE,
};

struct place {
    enum job_rank rank;
    size_t folder_length; /* this much of the path is the job's own folder */
    struct job job;       /* the scheduler and id; the alias, name and uid if the path tells them */
    bool is_overhead;     /* tasks right here are the scheduler's own, and not the job's */
    const char *overhead_command; /* or only those that have this name are; or NULL */
};

/* The schema of a `rule` section. */
extern const cfg_opt_t layouts_rule_schema[];

struct layouts;

/* Reads `schedulers` and the rules from the `jobs` section. */
int layouts_create(cfg_t *section, struct layouts **out, struct error *err);
void layouts_destroy(struct layouts *layouts);
DEFINE_CLEANUP(layouts_destroy, struct layouts *)

/* Whether the config looks for this scheduler's jobs. */
bool layouts_include(const struct layouts *layouts, const char *scheduler);

/*
 * False if `path`, which is below the hierarchy's `mount` and starts with a slash, is in no job.
 * It looks at who owns the folders on the way, which may have been removed by now.
 */
bool layouts_match(const struct layouts *layouts, const char *mount, const char *path,
                   struct place *out);
