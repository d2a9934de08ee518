/* The schedulers that we know, and how each names its cgroups. Nothing here looks at a file. */
#pragma once

#include "jobs/identity/layouts.h"
#include "jobs/identity/trail.h"

struct scheduler {
    const char *name;
    enum job_rank rank;
    /* Whether the folder at `depth` is a job's. If so, `out` gets what the path tells. */
    bool (*recognize)(const struct trail *trail, int depth, struct place *out);
    const char *handed_word; /* root may hand it a folder that has this in its name; or NULL */
    bool has_rootless_form;
};

enum {
    SCHEDULER_COUNT = 9
};

extern const struct scheduler known_schedulers[SCHEDULER_COUNT];
