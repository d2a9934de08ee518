/* One CPU's share of counting per job: its software group, the taps, and the ring that they fill.
 */
#pragma once

#include "host/ring.h"
#include "jobs/counting/tap.h"

/* Software events that each post opens for itself. */
struct own_group {
    struct group_notice members; /* one that is no longer wanted has the event -1 */
    struct perf_code codes[GROUP_MAX_MEMBERS];
};

/* What all posts have in common. */
struct post_plan {
    struct tap_style style;
    bool has_jobs;             /* without any, nothing needs telling apart */
    struct timeline timeline;  /* a new post's */
    struct own_group software; /* its codes never change, so that its counts have no gap */
    struct own_group added;    /* by a later config; it may be empty */
};

struct post {
    const struct post_plan *plan;
    struct counter_group software;
    struct counter_group added;
    struct ring ring; /* on the first tap's clock */
    struct timeline timeline;
    struct tap *taps;      /* one for each of the timeline's groups */
    uint64_t record_count; /* the ledger's to reset */
};

/* The post must be closed again even if this fails. */
int post_open(struct post *post, const struct post_plan *plan, int cpu);
void post_close(struct post *post);

static inline int post_ring_fd(const struct post *post)
{
    return post->taps[0].clock_fd;
}

/* The time up to which the CPU's work has been charged. */
static inline int64_t post_charged_ns(const struct post *post)
{
    return post->timeline.groups[0].last.time_ns;
}

int post_add_group(struct post *post, const struct group_notice *group);
void post_remove_group(struct post *post, int leader_fd);

/* Follows a change of the plan's style. */
int post_restyle(struct post *post);

/* Charges the records up to `until_ns`. `scratch` is as for ring_peek(). */
void post_drain(struct post *post, int64_t until_ns, void *scratch);

/* While it is blind, switches are not recorded, and ticks tell roughly whose the time is. */
void post_set_blind(struct post *post, bool is_blind);

static inline bool post_is_blind(const struct post *post)
{
    return post->timeline.blind_until_ns == INT64_MAX;
}

/* Lets each clock tick as fast as its group needs, which is mostly not at all; or very fast. */
void post_set_clocks(struct post *post, bool is_hurried);

/* Its events do not come back after their CPU has been offline. */
bool post_is_dead(const struct post *post);

/* Follows a change of the plan's own groups. It must have no other. */
void post_renumber(struct post *post, bool has_other_added);
