/* The config's `history` section. */
#pragma once

#include <limits.h>

#include "base/settings.h"

struct history_options {
    char path[PATH_MAX]; /* of the file */
    int64_t max_bytes;   /* 0 keeps nothing on disk */
};

extern const cfg_opt_t history_schema[];

int history_options_read(cfg_t *section, const char *state_dir, struct history_options *out,
                         struct error *err);
