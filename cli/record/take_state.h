/* The inside of a take, for its own two files alone. */
#pragma once

#include "cli/record/heap.h"
#include "cli/record/job_watch.h"
#include "cli/record/kin.h"
#include "cli/record/take.h"
#include "cli/record/wall_take.h"
#include "profiler/engine.h"
#include "profiler/sampler.h"
#include "profiler/trigger.h"

struct take {
    const struct config *config;
    const struct order *order;
    struct node *node;
    struct profiler_options options;
    pid_t pid;
    struct job_watch *job;
    struct kin *kin; /* NULL for a job, and where the events follow the process themselves */
    struct sampler *sampler;
    struct wall *wall; /* NULL but for --event wall; the sampler's samples go through it */
    struct engine *engine;
    struct allocations *allocations; /* NULL but for --event alloc */
    struct trigger *trigger;
    struct trigger_state triggering;
    bool is_armed_late;
    int64_t start_ns;
    int64_t end_ns;
    int64_t drained_ns;
    int64_t named_ns;
    int64_t checked_ns;
    char ended_by[sizeof((struct recording){0}).ended_by];
    uint64_t samples;
    uint64_t others_samples; /* on whole CPUs, those that were not the subject's */
    uint64_t lost_samples;
    uint64_t wall_samples;
};

static inline bool take_is_user_mode_only(const struct take *take)
{
    return take->options.targets[0].code.exclude_kernel;
}

/* Takes in the records up to `until_ns`. `context` is the take. */
void take_records(int64_t until_ns, void *context);

/* Sets the breakpoints that are due. `is_in_time` if none of their code can have run yet. */
int take_follow_trigger(struct take *take, bool is_in_time, struct error *err);
