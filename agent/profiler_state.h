/* The inside of a link, for the two files that implement profiler_link.h. */
#pragma once

#include "agent/brood.h"
#include "agent/profiler_link.h"
#include "base/log.h"
#include "model/message.h"

enum link_state {
    LINK_STARTING,
    LINK_ACTIVE,
    LINK_FAILED,
};

/* A cut or a peek. */
struct query {
    profiler_done_fn *done; /* NULL unless it is pending */
    void *context;
    struct event *timer;
    int64_t end_ns;
    int64_t window_ns; /* from the end of the cut before it */
    int64_t asked_ns;
};

struct profiler_link {
    struct event_base *loop;
    json_t *options;
    double pace;
    json_t *followed; /* pids; NULL but for a wall-clock profile */
    enum link_state state;
    enum value_state failure; /* what a window gets while the state is LINK_FAILED */
    bool is_paused;
    unsigned owed_pauses; /* asked for, and not yet confirmed */
    struct complaint trouble;
    struct complaint limits;
    json_t *facts; /* what the profiler last told of itself, for the status */

    pid_t shunned[PROFILER_MAX_SHUNNED]; /* a profiler has hung in their memory; or 0 */
    size_t shun_count;

    struct brood brood;
    int64_t spawned_ns;
    bool has_answered;
    int64_t unanswered_ns; /* when the first peek was asked that has timed out since; or 0 */
    int channel_fd;
    struct event *readable;
    struct buffer input;
    struct owners owners;
    int owners_fd;
    struct event *asked;
    unsigned spawns;
    struct event *retry_timer;
    int64_t retry_ns;

    struct query cut;
    unsigned owed_answers; /* only the last of them can be for the pending cut */
    unsigned spawns_at_cut;
    uint64_t lost_samples; /* in all cuts */
    struct query peek;
    bool is_peek_owed;       /* one at most, so that peeks cannot fill a stuck profiler's channel */
    bool is_peek_sent;       /* what is owed is for the pending peek, not one that timed out */
    bool is_peek_before_cut; /* the window that it looks at has been cut since */
};

/* profiler_link.c. The first two may find that the profiler has failed. This takes the body. */
void link_request(struct profiler_link *link, json_t *body);
void link_receive(struct profiler_link *link);
void link_replace_hung(struct profiler_link *link);

/* It has answered a cut in time. */
void link_note_health(struct profiler_link *link);

/* profiler_queries.c */
int queries_init(struct profiler_link *link);
void queries_deinit(struct profiler_link *link);
void queries_take_profile(struct profiler_link *link, struct message *answer);
void queries_take_peek(struct profiler_link *link, struct message *answer);

/* For how long the profiler has owed an answer that is late, or 0. */
int64_t queries_silence_ns(const struct profiler_link *link);

/* The profiler has gone, so those that are pending end with no profile, from the loop. */
void queries_give_up(struct profiler_link *link);
