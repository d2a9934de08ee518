/*
 * Making way for other users of the cores' counters.
 *
 * Now and then we look for a sign that some event has to wait. A sign may be of our own making, so
 * a probe follows: for a moment only as many of our groups run as are known to fit. If anything
 * still waits, someone else is there, and until the probes come out clean we count only in short
 * slices.
 */
#pragma once

#include "counters/bank.h"
#include "host/rotation.h"

struct sharing {
    struct bank *banks; /* all of them; not owned */
    size_t bank_count;
    int64_t interval_ns;
    enum {
        SHARING_RESTING,
        SHARING_SETTLING,
        SHARING_OBSERVING,
        SHARING_SLICING
    } phase;
    bool is_backed_off;
    int clean_probes;
    int64_t check_due_ns;
    int64_t turn_ns; /* between two rotations; 0 if we use no core counter */
    struct rotation_reader rotation;
    bool sees_timers;
    int64_t survey_cost_ns;
    uint64_t dice;
};

void sharing_init(struct sharing *sharing, struct bank *banks, size_t bank_count,
                  int64_t interval_ns, const char *procfs);
void sharing_deinit(struct sharing *sharing);

/* Takes a step. Returns the time until the next, or -1 if there is no counter to share. */
int64_t sharing_step(struct sharing *sharing);
