/*
 * The config's `wall` section, and which jobs it chooses.
 *
 * A pattern is terms with spaces between them, all of which must fit. A term is FIELD=GLOB for the
 * id, name, user or scheduler; or a bare GLOB for the id or the name. An id is also tried as its
 * alias, and as SCHEDULER:ID.
 */
#pragma once

#include "base/settings.h"
#include "model/job.h"

extern const cfg_opt_t wall_schema[];

struct wall_settings {
    cfg_t *section; /* not owned; NULL if it is off */
    uint64_t frequency_hz;
    uint64_t threads_per_tick;
};

int wall_settings_read(cfg_t *root, struct wall_settings *out, struct error *err);
bool wall_settings_choose(const struct wall_settings *settings, const struct job *job);
