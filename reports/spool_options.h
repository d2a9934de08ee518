/* The config's `spool` section. */
#pragma once

#include <limits.h>

#include "base/settings.h"
#include "reports/exports.h"

#define SPOOL_UNLIMITED INT64_MAX

struct spool_options {
    char dir[PATH_MAX]; /* absolute; empty if the spool is off */
    enum export_format format;
    int64_t max_age_seconds;
    int64_t max_bytes;
};

extern const cfg_opt_t spool_schema[];

/* `root` need not have the section. */
int spool_options_read(cfg_t *root, struct spool_options *out, struct error *err);
