/*
 * The sampling of one recording: the sampler, the engine and the trigger, from the first sample to
 * the earliest of the endings. One thread at a time.
 *
 * Events that follow a process start afresh in each child, and so miss short ones. Where the kernel
 * allows it we therefore sample whole CPUs, and keep what is the subject's.
 */
#pragma once

#include "agent/config.h"
#include "base/cleanup.h"
#include "cli/record/order.h"
#include "profiler/wall/wall.h"
#include "reports/recording.h"

struct take;

/* Looks the event up. It borrows both. -EINVAL if the order makes no sense. */
int take_create(const struct config *config, const struct order *order, struct take **out,
                struct error *err);
void take_destroy(struct take *take);
DEFINE_CLEANUP(take_destroy, struct take *)

/* Finds the order's job, if it has one. That may mount tracefs, which the filter would refuse. */
int take_find_job(struct take *take, struct error *err);

/* Starts sampling. `pid` is the order's, or its command's before the exec, or 0 for a job. */
int take_start(struct take *take, pid_t pid, struct error *err);

/* Sleeps until there is work, or `other_fd` is readable. */
void take_wait(struct take *take, int other_fd);

/*
 * Takes in what has happened up to now, and sets the breakpoints that this calls for. `is_held`
 * says that no new code can have run yet. After a failure it goes on without the trigger.
 */
int take_advance(struct take *take, bool is_held, struct error *err);

/* -ENOENT if the order's function is not there and cannot come later. If it can, this warns. */
int take_check_function(struct take *take, struct error *err);

/* The earliest of these counts. */
void take_end(struct take *take, int64_t end_ns, const char *cause);
bool take_has_ended(const struct take *take);

struct take_progress {
    double seconds;
    uint64_t samples;
    uint64_t lost_samples;
    uint64_t entries;
    bool is_armed;
    struct wall_counts wall; /* zeros for any other event */
};

struct take_progress take_progress(const struct take *take);

/* After an ending. It fills all but the name, the host and the subject. */
int take_finish(struct take *take, struct recording *out, struct error *err);
