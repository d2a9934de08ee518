/*
 * The agent's side of the profiler process: starts it, asks it for one profile per window, and
 * replaces it when it dies or hangs. Nothing here blocks. It belongs to the event loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "host/process.h"
#include "model/json.h"
#include "profiler/options.h"
#include "profiler/owners.h"

/* What the profiler made of one window. */
struct profiler_result {
    struct profile *profile; /* the receiver owns it; NULL if there is none */
    struct value trust;      /* estimated, with the share of the window sampled; or why not */
    uint64_t lost_samples;   /* by full rings and throttling */
    uint64_t dropped;        /* entries that full tables evicted or refused */
    int64_t sampled_ns;      /* for how long its events were open */
    bool was_replaced;       /* the profiler, since the last cut, by one that works */
};

typedef void profiler_done_fn(struct profiler_result result, void *context);

struct profiler_link;

/* Copies the options. A profiler that cannot sample is logged once and tried again now and then. */
int profiler_link_create(struct event_base *loop, const struct profiler_options *options,
                         struct profiler_link **out, struct error *err);

/* Ends the process. A pending cut or peek is not answered. */
void profiler_link_destroy(struct profiler_link *link);
DEFINE_CLEANUP(profiler_link_destroy, struct profiler_link *)

/*
 * Asks for the samples up to `end_ns` on the monotonic clock. `done` is called once, from the loop,
 * within `patience_ns`. One cut at a time. `done` must not destroy the link.
 */
void profiler_link_cut(struct profiler_link *link, int64_t end_ns, int64_t patience_ns,
                       profiler_done_fn *done, void *context);

/*
 * Like a cut, but gives a copy of the open window's profile and leaves the window open. One peek at
 * a time. A cut may be asked while it is pending, and then the peek's `done` is called first. A
 * peek that times out gets no profile. That shows in the status, and replaces no profiler.
 */
void profiler_link_peek(struct profiler_link *link, int64_t end_ns, int64_t patience_ns,
                        profiler_done_fn *done, void *context);

/*
 * Says whose samples are. For each batch of them, about every 2 s and at a cut or peek, `catch_up`
 * is called once from the loop, and then `owner_of` for each; see profiler/owners.h. Until this is
 * called, or if `owner_of` is NULL, the profiler does not ask and all are RUN_UNATTRIBUTED.
 */
void profiler_link_set_owners(struct profiler_link *link, void (*catch_up)(void *context),
                              owner_fn *owner_of, void *context);

/* Samples with these options from now on. For another event, pause before the window is cut. */
void profiler_link_retune(struct profiler_link *link, const struct profiler_options *options);

/* Takes only that share of the options' samples from now on, each of more weight. */
void profiler_link_set_pace(struct profiler_link *link, double pace);

/* Says which processes a wall-clock profile is of. It may sort `pids`. */
void profiler_link_follow(struct profiler_link *link, pid_t *pids, size_t count);

/* While paused there is no sampling event, so it takes no hardware counter. */
void profiler_link_pause(struct profiler_link *link, bool is_paused);

/* Whether the profiler has yet to say that its events are closed. */
bool profiler_link_is_pausing(const struct profiler_link *link);

/* CPU time of every profiler process so far, which never falls, and the present one's memory. */
struct process_usage profiler_link_usage(struct profiler_link *link);

/* {"state": "active", "starting", "stalled", "paused" or "failed", "reason", "pid", ...} */
json_t *profiler_link_status(const struct profiler_link *link);
