/* One PMU across the node: a site on each of its CPUs, kept in step with hotplug. */
#pragma once

#include "counters/site.h"

struct bank {
    struct layout layout;
    struct site **sites; /* retired ones stay until the window ends */
    size_t site_count;
    size_t running_count; /* as for site_switch() */
    bool is_paused;
    struct cpu_set crowded; /* where the last read found a group waiting for counters */
};

static inline enum pmu_kind bank_kind(const struct bank *bank)
{
    return bank->layout.fit.pmu->kind;
}

static inline bool bank_is_hardware(const struct bank *bank)
{
    return pmu_is_hardware(bank->layout.fit.pmu);
}

void bank_deinit(struct bank *bank);

/* Opens and retires sites to match `usable`. CPUs that are new may have run for `unseen_ns`. */
int bank_follow_cpus(struct bank *bank, const struct cpu_set *usable, int64_t unseen_ns);

void bank_switch(struct bank *bank, size_t running_count);
void bank_pause(struct bank *bank, bool is_paused);

/* True if a group had to be split. */
bool bank_read(struct bank *bank);

/* Adds to `totals`: `slot_count` of them for the node, then as many for each socket. */
void bank_add_shares(const struct bank *bank, struct total *totals, size_t slot_count);

void bank_start_window(struct bank *bank);
