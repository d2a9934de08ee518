/* Runs the detector over a trace. */
#pragma once

#include <jansson.h>

#include "cli/detect/trace.h"

struct outcome {
    json_t *shifts;
    size_t judged;      /* rows that came after the learning */
    bool is_suspecting; /* at the last row */
};

/* Appends to `out->shifts`. -ENODATA if the trace is too short to tell. */
int outcome_find(const struct trace *trace, struct outcome *out, struct error *err);
