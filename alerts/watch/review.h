/* Decides whether a workload's shifts are a regression, and makes one finding of them if so. */
#pragma once

#include "alerts/watch/workload.h"

struct review {
    struct workload *workload;
    const struct presence *presence;
    const struct window *window;
    const struct policy *policy;
    struct docket *docket;
};

/* Call it after each point. False if a finding found no room. */
bool workload_review(const struct review *review);

/* Adds whose it is, and the run and the build that came before. It needs the finding's times. */
void workload_testify(const struct workload *workload, const struct policy *policy,
                      struct finding *finding);

/* Names the function. */
void finding_locate(struct finding *finding, struct frame frame);
