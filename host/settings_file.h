/* Reads a libconfuse file from disk. */
#pragma once

#include "base/settings.h"

/* If `digest` is not NULL it gets a hash of the content. */
int settings_file_read(const char *path, const cfg_opt_t *schema, cfg_t **out, uint64_t *digest,
                       struct error *err);
