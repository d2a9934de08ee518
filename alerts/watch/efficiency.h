/* The measures of how well a workload uses the machine, each for a unit of its work. */
#pragma once

#include "alerts/watch/policy.h"

/* In the order in which they lead a finding: a cause comes before its effects. */
enum efficiency {
    EFFICIENCY_MAJOR_FAULTS,
    EFFICIENCY_PAGE_FAULTS,
    EFFICIENCY_LLC_MPKI,
    EFFICIENCY_BRANCH_MISSES,
    EFFICIENCY_IPC,
    EFFICIENCIES,
};

/* What the runs of some windows add up to. Starts as {0}. */
struct ratio {
    double events;
    double work;
    bool is_per_cpu_second; /* because the node counts no instructions */
};

/* Adds one run's window, unless that is a gap. */
void efficiency_add(enum efficiency which, const struct window *used, struct ratio *sum);

/* Only if `sum` has work. */
struct point efficiency_point(enum efficiency which, const struct ratio *sum, int64_t time);

struct detector_settings efficiency_settings(enum efficiency which, bool is_per_cpu_second,
                                             const struct policy *policy);

const char *efficiency_metric(enum efficiency which);
void efficiency_describe(enum efficiency which, bool is_per_cpu_second, struct finding *out);

static inline bool efficiency_is_faults(enum efficiency which)
{
    return which <= EFFICIENCY_PAGE_FAULTS;
}
