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

/* The same for a job, whose `window` and profile also get the runs' builds. */
void hot_present_job(struct answer *answer, const struct selection *selection,
                     struct stacks *stacks, json_t *window);

/* Adds the stacks of the runs' whole lives to `out`, and the times of wall-clock ones. */
void hot_load_runs(struct answer *answer, const struct selection *selection, struct span *out);
