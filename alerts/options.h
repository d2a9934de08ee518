/* The config's `alerts` section. docs/alerts.md is the reference. */
#pragma once

#include "base/settings.h"

struct alerts_options {
    bool is_enabled;
    bool watches_workloads;
    cfg_t *section; /* not owned; watch_create() reads the rules from it */
};

/* It also has `command` (a list) and `command_timeout`, which the agent reads. */
extern const cfg_opt_t alerts_schema[];

int alerts_options_read(cfg_t *section, struct alerts_options *out, struct error *err);
