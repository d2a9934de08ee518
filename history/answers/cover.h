/* Which stored spans make up a stretch of wall time: each window once, in as few rows as will do.
 */
#pragma once

#include "history/answers/answer.h"
#include "history/tables/runs.h"
#include "history/tables/spans.h"

enum {
    COVER_MAX_SPANS = 6000
};

struct period {
    double from, to;
};

/* The request's time, within the life of `job` unless that is NULL. */
struct period period_asked(const struct answer *answer, const struct job *job);

/*
 * Fills the empty `out`, in the order of storing. A span is split into those of the next finer tier
 * if it is above `coarsest` or reaches out of the period, as long as those are still kept. More
 * than `max_spans` is -E2BIG.
 */
int cover_find(struct store *store, struct period period, enum tier coarsest, size_t max_spans,
               struct span_heads *out);

/* The time that some spans take up together. Starts as {0}. */
struct extent {
    double start, stop;
    double last_stop;
    double gap_seconds; /* within and between them */
    int64_t windows;
};

void extent_add(struct extent *extent, const struct span_head *head);

static inline struct period extent_period(const struct extent *extent)
{
    return (struct period){extent->start, extent->stop};
}

/* The part of it in which the job was there. */
struct period extent_of_job(const struct extent *extent, const struct store *store,
                            const struct job *job);
