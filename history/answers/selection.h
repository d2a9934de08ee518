/*
 * The runs that one job of an answer stands for: a single run, or the containers of a YARN
 * application. Starts as {0}.
 */
#pragma once

#include "base/map.h"
#include "history/answers/cover.h"

enum {
    SELECTION_MAX_CONTAINERS = 32768
};

/* In SQL, what the containers of one application agree in: the alias, and job_claimant(). */
#define APPLICATION_COLUMNS "alias, by_environment * (uid + 1)"

struct selection {
    struct job job; /* an application has the `run` of one of its containers */
    bool is_application;
    struct sums totals; /* of a single run */
    struct member {
        int64_t key;
        double cpu_seconds;
        struct period life;
    } * members; /* the earliest first */
    size_t count;
    struct map runs; /* the members', with no values */
};

void selection_deinit(struct selection *selection);
DEFINE_VALUE_CLEANUP(selection_deinit, struct selection)

/* These fill the empty `out`, and may take the run's sums. */
int selection_of_run(struct answer *answer, struct run *run, struct selection *out,
                     struct error *err);

/*
 * The containers like this one that the viewer may see and that ran within `period`. -EINVAL if
 * they are too many.
 */
int selection_of_application(struct answer *answer, struct run *container, struct period period,
                             struct selection *out, struct error *err);

bool selection_has(const struct selection *selection, uint64_t run);

/* A stacks_choose_fn that takes the members' runs, as that of the job. */
enum stacks_choice selection_choose(uint64_t *run, const void *selection);

/*
 * `sums` are what the members used within `extent`. Makes them the job's, and returns the seconds
 * in which at least one member was there.
 */
double selection_combine(struct answer *answer, const struct selection *selection,
                         const struct extent *extent, struct sums *sums);

/* The job without `hot`: with its totals, or with what the members used within `extent`. */
json_t *selection_present(struct answer *answer, const struct selection *selection);
json_t *selection_present_part(struct answer *answer, const struct selection *selection,
                               const struct extent *extent, const struct sums *sums);

/* Fills `out` with the runs of the containers in a time, each with one run for its application. */
void selection_map_applications(struct answer *answer, struct period period, struct map *out);
