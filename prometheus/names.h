/*
 * What the catalogue's metrics are called in Prometheus. Pure functions.
 *
 * The shipped metrics have names of their own, in base units. Every other one is
 * perfgauge_site_NAME, in the units that the site gave it, and no two can get the same name.
 */
#pragma once

#include <stdbool.h>

#include "model/metric.h"

#define FAMILY_HOT "perfgauge_hot_function_ratio"
#define FAMILY_UP "perfgauge_agent_up"

enum {
    FAMILY_NAME_SIZE = METRIC_MAX_NAME + 48
};

/* Each scope has its own families, so that a sum over one counts nothing twice. */
enum name_scope {
    SCOPE_NODE,
    SCOPE_SOCKET,
    SCOPE_JOB,
};

struct prometheus_name {
    char total[FAMILY_NAME_SIZE]; /* the counter of a count; else empty */
    char gauge[FAMILY_NAME_SIZE]; /* for a count, its rate in the last window */
    double divisor;               /* from the catalogue's units */
    const char *help;             /* NULL if the metric's description will do */
};

struct prometheus_name prometheus_name_in(enum name_scope scope, const struct metric *metric);

/* False for texts, for the slots, whose place labels take, and for what only Ganglia needs. */
bool prometheus_is_direct(const struct metric *metric);

/* The family that carries a metric's numbers: for a count, the counter. Empty if none does. */
struct family_name {
    char text[FAMILY_NAME_SIZE];
};
struct family_name prometheus_family_of(const struct catalogue *catalogue, size_t index);
