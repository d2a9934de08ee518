/*
 * One load between two idle spells, measured by the agent's own counters. Only the chosen metrics
 * are counted, so that they seldom have to take turns.
 */
#pragma once

#include "base/cleanup.h"
#include "cli/doctor/selftest/judge.h"
#include "cli/doctor/selftest/loads.h"
#include "counters/counters.h"

enum {
    SPELL_BEFORE,
    SPELL_LOADED,
    SPELL_AFTER,
    SPELL_COUNT,
};

struct spell {
    struct window *window;
    double own_cpu_seconds;
    double other_cpu_seconds;
};

/* Starts as {0}. */
struct trial {
    struct plan plan; /* borrows all but its arrays and formulas from the whole plan */
    struct catalogue *catalogue;
    struct counters *counters;
    struct spell spells[SPELL_COUNT];
    double units; /* of work, in the loaded spell */
};

/* `is_chosen` is indexed as the metrics of `whole`. That and `catalogue` must outlive the trial. */
int trial_open(struct trial *trial, const struct plan *whole, struct catalogue *catalogue,
               const bool *is_chosen, struct error *err);

/* May be called again, and then forgets the run before. */
int trial_run(struct trial *trial, load_step_fn *step, struct stage *stage, struct error *err);

struct evidence trial_evidence(const struct trial *trial, const char *metric);

void trial_deinit(struct trial *trial);
DEFINE_VALUE_CLEANUP(trial_deinit, struct trial)
