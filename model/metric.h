/*
 * The catalogue: every metric that a config can publish, fixed when that is read. It feeds all
 * outputs and the docs, and it is why the set of names cannot grow with uptime.
 *
 * It is filled once and then only read. Windows share it by counting references; the count belongs
 * to one thread.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "base/cleanup.h"
#include "base/error.h"

enum {
    METRIC_MAX_NAME = 63,
    CATALOGUE_MAX_METRICS = 512,
};

enum metric_kind {
    METRIC_COUNT, /* a delta over the window: windows and nodes can be added up */
    METRIC_GAUGE, /* a level, rate or ratio */
    METRIC_TEXT,
};

/* Groups that outputs treat specially. The others are named after presets. */
#define GROUP_HOT "hot"
#define GROUP_JOBS "jobs"
#define GROUP_ALERTS "alerts"
#define GROUP_HEALTH "health"
#define GROUP_SITE "site" /* the config's own events and formulas */

struct metric {
    const char *name; /* [A-Za-z][A-Za-z0-9_]* */
    enum metric_kind kind;
    const char *group;
    const char *title;
    const char *units;
    const char *description;
};

struct catalogue {
    struct metric *metrics;
    size_t count;
    unsigned references;
};

/* NULL if memory runs out. */
struct catalogue *catalogue_create(void);
struct catalogue *catalogue_retain(struct catalogue *catalogue);
void catalogue_release(struct catalogue *catalogue);
DEFINE_CLEANUP(catalogue_release, struct catalogue *)

/* Adds a copy and returns its index. Refuses a bad name, and one that is taken in any case. */
int catalogue_add(struct catalogue *catalogue, const struct metric *metric, struct error *err);

/* The index, or -ENOENT. */
int catalogue_find(const struct catalogue *catalogue, const char *name);

/* N if the metric is the NAME_socketN of the one that stands N + 1 places before it, else -1. */
int catalogue_socket_of(const struct catalogue *catalogue, size_t index);

/* How many of its sockets follow a metric. */
size_t catalogue_sockets_after(const struct catalogue *catalogue, size_t index);

/* The same metrics, in the same order and words. */
bool catalogue_equal(const struct catalogue *left, const struct catalogue *right);

int metric_check_name(const char *name, struct error *err);
const char *metric_kind_name(enum metric_kind kind);

/* The kind, or -EINVAL. */
int metric_kind_parse(const char *name);

/*
 * A finite number as every line protocol takes it: fixed point, with six significant digits or all
 * the whole ones, no trailing zeros, and never "-0".
 */
struct number_text {
    char text[336];
};
struct number_text metric_format_number(double number);
