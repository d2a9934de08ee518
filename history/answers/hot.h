/* Stacks and builds as an answer's `hot`, `builds` and profile. */
#pragma once

#include "history/answers/selection.h"

enum {
    HOT_MAX_STACKS = 32768, /* in an answer's profile */
};

/* The jobs of a viewer who is not trusted, where they are not told apart. */
#define RUN_OWN_OTHERS (RUN_OTHERS + 1)

/* How much of the stacks that the viewer may see the answer needs. */
enum stacks_choice hot_choice(const struct request *request);

/*
 * Gives `window` its `hot`, and the message its profile if that was asked for. The overflow of
 * anything but a single job is "[hidden]" to a viewer who is not trusted.
 */
void hot_present(struct answer *answer, struct stacks *stacks, json_t *window);

/* Gives a job's `window` the run's `builds`, and the profile too. Call it after hot_present(). */
void hot_present_builds(struct answer *answer, const struct selection *selection, json_t *window);

/* Both, from the runs' rows. */
void hot_present_runs(struct answer *answer, const struct selection *selection, json_t *window);
