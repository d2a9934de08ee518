/* The terms between the slashes of `pmu/terms/`, encoded by that PMU's own sysfs files. */
#pragma once

#include "counters/events/event.h"

struct encoded_terms {
    struct perf_code code;
    double scale;
    char unit[32];
    uint64_t period;
};

/*
 * -ENOENT if this PMU lacks an alias or a field, or the field is too narrow. -EBADMSG if it has
 * them but its files make no sense. -EINVAL for a mistake in `terms`.
 */
int terms_encode(const struct node *node, const struct pmu *pmu, const char *terms,
                 struct encoded_terms *out, struct error *err);

/* Scatters `value` over the bits that a format such as "config:0-7,32-35" names, lowest first. */
int format_apply(const char *format, uint64_t value, struct perf_code *code);

/* Whether a file in a PMU's `events` folder is an event, and not a note on one. */
bool is_alias_file(const char *name);
