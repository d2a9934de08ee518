/*
 * The names that a formula can use: the `event` and `derived` sections of one preset source or of
 * the config. Reading them adds their events to the plan.
 */
#pragma once

#include "base/cleanup.h"
#include "counters/plan.h"

struct binding {
    const char *name; /* lives as long as its section or plan */
    struct formula formula;
    char unit[32];
    char *absent; /* why this node lacks the event, or NULL */
};

/* Starts as {.plan = ...}. */
struct scope {
    struct plan *plan;
    bool shares_events; /* as presets do; each event of the config gets a counter of its own */
    struct binding *bindings;
    size_t count;
};

/* If `is_one_sum`, the section's events vouch for each other: see planned_event.family. */
int scope_read(struct scope *scope, cfg_t *section, bool is_one_sum, struct error *err);

/* Makes a copy of `formula` known as `name`. */
int scope_bind(struct scope *scope, const char *name, const struct formula *formula,
               struct error *err);

/* The latest binding of the name, in any letter case, or NULL. */
const struct binding *scope_find(const struct scope *scope, const char *name);

void scope_deinit(struct scope *scope);
DEFINE_VALUE_CLEANUP(scope_deinit, struct scope)
