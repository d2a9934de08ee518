/* From the way an event is spelled to what the kernel must be asked for on this node. */
#pragma once

#include "base/cleanup.h"
#include "host/node.h"
#include "host/perf.h"

enum {
    EVENT_MAX_SPEC = 255
};

/* The one event that is no perf event: the CPUs' busy time in seconds. It has no parts. */
#define EVENT_BUSY_TIME "busy-time"

/* The event on one PMU. A wildcard or a hybrid CPU gives several parts, which are added up. */
struct event_part {
    const struct pmu *pmu; /* in the node */
    struct perf_code code;
    double scale;
};

struct event {
    struct event_part *parts;
    size_t part_count;
    char unit[32];   /* of a count times its scale, if sysfs names one */
    uint64_t period; /* between samples, if the spelling has one */
};

/*
 * -ENOENT means that this node lacks the event, though another may have it. -EINVAL means that the
 * spelling is wrong everywhere. Success does not prove that the event will open, or count.
 */
int event_resolve(const struct node *node, const char *spec, struct event *out, struct error *err);

void event_deinit(struct event *event);
DEFINE_VALUE_CLEANUP(event_deinit, struct event)

/* The event's part on `pmu`, or NULL. */
const struct event_part *event_part_on(const struct event *event, const struct pmu *pmu);

/* Opens each part once and closes it again: 0 if any opens, else the cause and the remedy. */
int event_try(const struct node *node, const struct event *event, struct error *err);

struct event_listing {
    const char *spec;
    const char *source;
    const char *description;
};

typedef void event_visit_fn(const struct event_listing *listing, void *context);

/* Every name that this node's PMUs and libpfm4's tables for it offer. */
void event_list(const struct node *node, event_visit_fn *visit, void *context);

/* Gives back the memory of libpfm4's tables, which the calls above load as they need them. */
void event_release_tables(void);
