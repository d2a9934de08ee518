/* What each part of a running agent does to follow another config. reload.h says when. */
#pragma once

#include "agent/edition.h"
#include "counters/counters.h"

struct agent;

/* Starts as {0}. */
struct changeover {
    struct edition *next;
    unsigned changes;
    struct counters *counters; /* that are to take over, or NULL */
};

/* Starts the new collectors beside the old. The agent is as it was, whether or not this fails. */
int changeover_prepare(struct agent *agent, struct edition *next, struct changeover *out,
                       struct error *err);
void changeover_deinit(struct changeover *changeover);

/* For CHANGES_OF_WINDOW: just before the profile of the last old window is cut, and just after. */
void changeover_turn_counting(struct agent *agent, struct changeover *changeover);
void changeover_turn_sampling(struct agent *agent, const struct changeover *changeover);

/* Puts the new config in force. A part that cannot start is left out, and named in `trouble`. */
void changeover_finish(struct agent *agent, struct changeover *changeover, struct error *trouble);

/* Once a second: ends the parts that were replaced, when that takes no waiting. */
void changeover_tick(struct agent *agent);
