/* What the self-test found for one metric under one load, and how that is shown. */
#pragma once

#include "cli/doctor/selftest/cases.h"
#include "cli/doctor/selftest/trial.h"

struct result {
    size_t metric;    /* in the plan */
    const char *name; /* the plan's */
    const char *load; /* NULL if none ran */
    int cpu;
    enum outcome outcome;
    struct value value; /* as the agent would have published it */
    double measured;    /* NAN stands for none, here and below */
    double idle;
    struct span expected;
    struct error detail;
};

/* Starts as {0}. */
struct results {
    struct result *list;
    size_t count;
};

static inline void results_deinit_at_exit(struct results *results)
{
    free(results->list);
}

/* With no load and no figures. */
struct result result_make(const struct plan *plan, size_t metric);

/* Fills in figures and outcome from the trial's last run. `expectation` may be NULL. */
void result_assess(struct result *result, const struct selftest_case *test,
                   const struct expectation *expectation, const struct trial *trial,
                   const struct stage *stage);

/* Takes a new run's result, and says if it is final. A fault counts once it repeats. */
bool result_confirm(struct result *kept, const struct result *fresh, bool is_last_run);

bool results_are_ok(const struct results *results);
json_t *results_to_json(const struct results *results, const struct node *node);
void results_show(const struct results *results, const struct node *node, struct buffer *out);
