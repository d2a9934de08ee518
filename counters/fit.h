/*
 * What a PMU can do, above all whether events fit it together. The kernel is asked, by opening them
 * as one group: only it knows about fixed counters, paired counters and events that work on just
 * some of them.
 */
#pragma once

#include "counters/needs.h"

struct fit {
    const struct plan *plan;
    const struct pmu *pmu;
    int cpu;                      /* where to try, or -1 if none of the PMU's CPUs can be used */
    struct perf_code reserved[2]; /* the NMI watchdog's event and the profile's */
    int reserved_count;
};

/* `sampled` is the profile's event, or NULL. */
struct fit fit_make(const struct plan *plan, const struct pmu *pmu, const struct event *sampled);

/* The codes of a bundle, all of whose events have a part on the PMU. */
void fit_codes(const struct fit *fit, const struct bundle *bundle, struct perf_code *codes);

/* Whether the bundles can all run at once, beside the reserved events. */
bool fit_holds(const struct fit *fit, const struct bundle *bundles, size_t count);

/* Why one event cannot be counted on the PMU, or VALUE_EXACT if it can. */
enum value_state fit_check_event(const struct fit *fit, int event);

/*
 * Whether the PMU can have counted so much. When a tool overwrites a register, the kernel takes it
 * for a wrap, and adds up to 2^48.
 */
bool fit_is_possible(const struct fit *fit, const struct group_counts *moved);

/* The state of an event whose open failed with `status`. */
enum value_state fit_state_of_failure(int status);
