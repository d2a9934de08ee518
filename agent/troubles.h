/*
 * What is wrong with the agent as a whole, for `agent_troubles` and the status: parts that have
 * failed, a budget that cannot be kept, and what no part would notice: a step of the clock, a
 * stall, or a lost keeper.
 */
#pragma once

#include <sys/types.h>

#include "model/json.h"

struct agent;

/* Something that happens at a moment. */
struct incident {
    uint64_t count;
    int64_t at_ns;  /* of the latest, monotonic */
    double seconds; /* its size */
};

struct troubles {
    pid_t keeper; /* 0 unless gmond started the agent */
    int64_t ticked_ns;
    int64_t wall_offset_ns; /* from the monotonic clock, at that tick */
    struct incident clock_step;
    struct incident stall;
    unsigned unreported; /* incidents since the last window, with profilers that were replaced */
};

void troubles_start(struct agent *agent);

/* At each tick, with the monotonic time at which that was due. */
void troubles_tick(struct troubles *troubles, int64_t due_ns);

bool troubles_lack_keeper(const struct troubles *troubles);

/* Those that last, and the incidents since the last call. */
struct value troubles_take_count(struct agent *agent);

/* {"lasting": [sentences], "clock_steps": {"count", "seconds", "age_sec"}, "stalls": the same} */
json_t *troubles_status(const struct agent *agent);
