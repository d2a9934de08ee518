/* Runs the agent's detector, or its check of a limit, over a trace. */
#pragma once

#include <jansson.h>

#include "cli/detect/recipe.h"
#include "cli/detect/trace.h"

struct outcome {
    json_t *shifts;     /* not owned; as --json prints them */
    bool is_suspecting; /* at the last row */
};

/* Appends to `out->shifts`. -ENODATA if the trace is too short to tell. */
int outcome_find(const struct trace *trace, const struct recipe *recipe, struct outcome *out,
                 struct error *err);
