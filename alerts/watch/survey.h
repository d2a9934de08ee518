/* One window, sorted by workload. It points into the window, and lasts no longer. */
#pragma once

#include "alerts/watch/register.h"

struct survey {
    const struct window *window;
    int *places; /* for each usage, its workload's place in the register, or -1 */
    struct presence presences[REGISTER_SIZE];
};

/* Enters new workloads in the register. NULL if memory runs out. */
struct survey *survey_create(const struct window *window, struct workload_register *table,
                             const struct policy *policy);
void survey_destroy(struct survey *survey);
DEFINE_CLEANUP(survey_destroy, struct survey *)
