/*
 * What to count on this node, and how each metric follows from it: the config's `counters` section
 * and the presets, with every name looked up. Making a plan opens nothing. It is then only read.
 */
#pragma once

#include "base/settings.h"
#include "counters/events/event.h"
#include "counters/formula.h"
#include "model/metric.h"

enum {
    PLAN_MAX_EVENTS = 128,
    PLAN_WHOLE_NODE = -1,
};

struct planned_event {
    char spec[EVENT_MAX_SPEC + 1];
    struct event event;
    /*
     * A hardware event is believed only once it has moved. Events that are terms of one sum, of
     * which some may rest, share a family and vouch for each other. -1 is believed from the start.
     */
    int family;
    double least_per_busy_sec; /* fewer than this on a busy node cannot be true */
};

struct planned_metric {
    char name[METRIC_MAX_NAME + 1];
    struct formula formula;
    int socket;
    bool is_preset;
    char *source; /* the preset's source that it comes from, or NULL */
    char *absent; /* why this node cannot have it, or NULL */
};

struct plan {
    const struct node *node;      /* not owned */
    struct planned_event *events; /* the most wanted first */
    size_t event_count;
    struct planned_metric *metrics;
    size_t metric_count;
    int family_count;
};

/* The schema of the `counters` section. */
extern const cfg_opt_t plan_schema[];

struct plan_request {
    cfg_t *section;
    const char *shipped_presets; /* their folder */
    bool wants_all_presets;      /* and not only those that the section lists */
};

/* Adds the metrics to `catalogue`. */
int plan_create(const struct node *node, struct plan_request request, struct catalogue *catalogue,
                struct plan **out, struct error *err);
void plan_destroy(struct plan *plan);
DEFINE_CLEANUP(plan_destroy, struct plan *)

/* likeness.c: whether counters of the one would count, and give, just what those of the other do.
 */
bool plan_equal(const struct plan *left, const struct plan *right);
