/* The config's `jobs` section. identity/layouts.h reads its `schedulers` and rules. */
#pragma once

#include "base/settings.h"

struct jobs_options {
    bool is_enabled;
    bool reads_environments;
    int slots;
    cfg_t *section; /* not owned */
};

extern const cfg_opt_t jobs_schema[];

int jobs_options_read(cfg_t *section, struct jobs_options *out, struct error *err);
