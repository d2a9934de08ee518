/* The stacks and builds of each stored run, by the key of its row. Failures are left in the db. */
#pragma once

#include "history/tables/builds.h"
#include "history/tables/tables.h"

/* How much of its stacks a run has: the column `stacks_kept`. */
enum stacks_kept {
    STACKS_KEPT_NONE,
    STACKS_KEPT_FEW,
    STACKS_KEPT_MANY,
};

/* Starts as {0}. */
struct run_profile {
    struct stacks stacks; /* with no run, as the row says whose they are */
    struct builds builds;
};

static inline void run_profile_deinit_at_exit(struct run_profile *profile)
{
    stacks_deinit(&profile->stacks);
}

/* These fill an empty `out`. */
void run_profiles_load(struct store *store, int64_t key, struct run_profile *out);
void run_profiles_load_builds(struct store *store, int64_t key, struct builds *out);

/* Adds a window's part. The more jobs that window has samples of, the less each may grow. */
void run_profiles_add(struct store *store, int64_t key, struct run_profile *added,
                      size_t sampled_jobs);

/* Notes that it has so many wall-clock stacks, so that those too are given up in their turn. */
void run_profiles_note_stacks(struct store *store, int64_t key, size_t count);

/* Cuts its stacks down to STACKS_KEPT_FEW, or to the count of their samples. */
void run_profiles_reduce(struct store *store, int64_t key, enum stacks_kept kept);

void run_profiles_delete(struct store *store, int64_t key);
