/* The config's `statsd` section. */
#pragma once

#include "base/settings.h"
#include "statsd/job_series.h"
#include "statsd/traces.h"

/* Its texts are the config's, and statsd_create() copies them. */
struct statsd_options {
    const char *address; /* NULL if there is no section */
    const char *dialect;
    const char *prefix;
    int max_frame_names; /* distinct hot-frame names that are ever sent */
    int top;             /* hot frames per window */
    int64_t interval_ns;
    struct job_limits jobs;
    struct trace_limits traces;
};

extern const cfg_opt_t statsd_schema[];

/* `root` need not have the section. */
int statsd_options_read(cfg_t *root, int top, int64_t interval_ns, struct statsd_options *out,
                        struct error *err);

/* Each checks one setting without touching the network. */
int statsd_check_address(const char *address, struct error *err);
int statsd_check_dialect(const char *dialect, struct error *err);
int statsd_check_prefix(const char *prefix, struct error *err);
