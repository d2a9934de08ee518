#include "profiler/alloc/pace.h"

#include "base/macros.h"
#include "host/clock.h"

/* In seconds' worth of hits. */
#define MOST_CREDIT 0.1
#define CREDIT_TO_RESUME 0.04
#define MOST_DEBT 0.2

#define MEMORY_NS (100 * NS_PER_MS)

enum {
    OUTSIDE_BURST_HITS = 32
};

struct pace pace_start(uint64_t hits_per_second, int64_t now_ns)
{
    return (struct pace){.hits_per_second = (double)hits_per_second,
                         .credit = MOST_CREDIT * (double)hits_per_second,
                         .last_ns = now_ns,
                         .counted_from_ns = now_ns,
                         .resumed_ns = now_ns,
                         .stretch = 1};
}

static double earned_in(const struct pace *pace, int64_t length_ns)
{
    return pace->hits_per_second * (double)length_ns / NS_PER_SEC;
}

static void credit_update(struct pace *pace, uint64_t spent, int64_t now_ns)
{
    double credit = pace->credit + earned_in(pace, now_ns - pace->last_ns) - (double)spent;
    credit = MAX(credit, -MOST_DEBT * pace->hits_per_second);
    pace->credit = MIN(credit, MOST_CREDIT * pace->hits_per_second);
    pace->last_ns = now_ns;
}

static void outside_count_anew(struct pace *pace, int64_t now_ns)
{
    pace->counted_from_ns = now_ns;
    pace->outside_hits = 0;
}

static bool outside_is_busy(const struct pace *pace, double slack_hits, int64_t now_ns)
{
    return (double)pace->outside_hits >
           earned_in(pace, now_ns - pace->counted_from_ns) / 2 + slack_hits;
}

void pace_charge(struct pace *pace, struct hits hits, int64_t now_ns)
{
    uint64_t outside_hits = hits.of_kind[PROBE_OUTSIDE_TLAB];
    credit_update(pace, hits.of_kind[PROBE_NEW_TLAB] + outside_hits + hits.unseen, now_ns);
    pace->outside_hits += outside_hits;
    if (pace->is_paused[PROBE_NEW_TLAB]) {
        pace->is_paused[PROBE_OUTSIDE_TLAB] |= outside_is_busy(pace, OUTSIDE_BURST_HITS, now_ns);
    } else if (pace->credit < 0) {
        pace->is_paused[PROBE_NEW_TLAB] = true;
        pace->is_paused[PROBE_OUTSIDE_TLAB] = outside_is_busy(pace, 2, now_ns);
        pace->paused_ns = now_ns;
        outside_count_anew(pace, now_ns);
    } else if (now_ns - pace->counted_from_ns > MEMORY_NS) {
        pace->stretch = 1;
        outside_count_anew(pace, now_ns);
    }
}

void pace_resume(struct pace *pace, int64_t now_ns)
{
    credit_update(pace, 0, now_ns);
    if (!pace->is_paused[PROBE_NEW_TLAB] || pace->credit < CREDIT_TO_RESUME * pace->hits_per_second)
        return;
    int64_t run_ns = MAX(pace->paused_ns - pace->resumed_ns, 1);
    pace->stretch = 1 + (double)(now_ns - pace->paused_ns) / (double)run_ns;
    pace->is_paused[PROBE_NEW_TLAB] = pace->is_paused[PROBE_OUTSIDE_TLAB] = false;
    pace->resumed_ns = now_ns;
    outside_count_anew(pace, now_ns);
}
