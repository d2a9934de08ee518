#include "history/answers/cover.h"

#include <math.h>

#include "history/answers/present.h"
#include "host/clock.h"

/* Spans from a time when the clock was ahead do not belong to "until now". */
static double now_of(struct store *store)
{
    double now = (double)clock_wall_ns() / NS_PER_SEC;
    struct span_head newest;
    if (spans_newest(store, TIER_WINDOWS, &newest))
        now = fmax(now, fmax(newest.stop, (double)newest.start + 1));
    return now;
}

struct period period_asked(const struct answer *answer, const struct job *job)
{
    struct period period = {answer->request->from, answer->request->to};
    if (isinf(period.to))
        period.to = now_of(answer->store);
    /* A window's start and end are only known to the second. */
    if (job) {
        period.from = fmax(period.from, floor(job->start) - 1);
        period.to = fmin(period.to, run_stop(answer->store, job) + 1);
    }
    return period;
}

struct search {
    struct store *store;
    struct period period;
    enum tier coarsest;
    size_t max_spans;
    struct span_head oldest[TIER_DAYS]; /* `windows` is 0 for a tier that is empty */
    struct span_heads *found;
};

/* A window that ran a millisecond late does not reach into the next. */
static bool overlaps(const struct span_head *head, struct period period)
{
    double stop = fmax(round(head->stop), (double)head->last_start + 1);
    return stop > period.from && (double)head->start < period.to;
}

static bool should_split(const struct search *search, const struct span_head *head)
{
    if (head->tier == TIER_WINDOWS)
        return false;
    struct period period = search->period;
    bool is_inside = (double)head->start >= period.from && (double)head->last_start < period.to;
    const struct span_head *oldest = &search->oldest[head->tier - 1];
    bool has_parts = oldest->windows > 0 && oldest->since < head->until &&
                     (oldest->since <= head->since || (double)oldest->start <= period.from);
    return has_parts && (head->tier > search->coarsest || !is_inside);
}

// NOLINTNEXTLINE(misc-no-recursion): once for each tier
static int search_tier(struct search *search, enum tier tier, int64_t since, int64_t until)
{
    CLEANUP(span_heads_deinit) struct span_heads heads = {0};
    spans_list(search->store, tier, since, until, COVER_MAX_SPANS + 1, &heads);
    int status = heads.count > COVER_MAX_SPANS ? -E2BIG : 0;
    for (size_t i = 0; i < heads.count && status == 0; i++) {
        const struct span_head *head = &heads.all[i];
        if (!overlaps(head, search->period))
            continue;
        if (should_split(search, head))
            status = search_tier(search, tier - 1, head->since, head->until);
        else if (search->found->count >= search->max_spans)
            status = -E2BIG;
        else if (ARRAY_PUSH(search->found->all, search->found->count))
            search->found->all[search->found->count - 1] = *head;
        else
            status = -ENOMEM;
    }
    return status;
}

int cover_find(struct store *store, struct period period, enum tier coarsest, size_t max_spans,
               struct span_heads *out)
{
    struct search search = {store, period, coarsest, max_spans, .found = out};
    if (period.to <= period.from)
        return 0;
    for (enum tier tier = 0; tier < TIER_DAYS; tier++)
        spans_oldest(store, tier, &search.oldest[tier]);
    int status = search_tier(&search, TIER_DAYS, 0, CLOCK_LIMIT);
    for (int tier = TIER_QUARTERS; tier >= TIER_WINDOWS && status == 0; tier--)
        status = search_tier(&search, tier, store->state.rolled[tier], CLOCK_LIMIT);
    return status;
}

void extent_add(struct extent *extent, const struct span_head *head)
{
    double start = (double)head->start;
    if (extent->windows == 0)
        extent->start = extent->stop = extent->last_stop = start;
    extent->gap_seconds +=
        gap_of(start - extent->last_stop, 0) + gap_of(head->stop - start, head->seconds);
    extent->start = fmin(extent->start, start);
    extent->stop = fmax(extent->stop, head->stop);
    extent->last_stop = head->stop;
    extent->windows += head->windows;
}

struct period extent_of_job(const struct extent *extent, const struct store *store,
                            const struct job *job)
{
    return (struct period){fmax(extent->start, job->start),
                           fmin(extent->stop, run_stop(store, job))};
}
