/* The keys of the config's `alerts` section that say what to run for a finding. */
#pragma once

#include "base/settings.h"

enum {
    HOOK_MAX_WORDS = 64
};

/* The texts belong to the config. */
struct hook_options {
    const char *argv[HOOK_MAX_WORDS + 1]; /* ends in NULL, and is empty if there is no command */
    const char *user;                     /* NULL for the default */
    int64_t timeout_ns;
};

int hook_options_read(cfg_t *section, struct hook_options *out, struct error *err);
