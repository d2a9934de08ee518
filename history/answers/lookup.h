/* From what a request calls a job to its runs, among those that the viewer may see. */
#pragma once

#include "history/answers/selection.h"

enum {
    LOOKUP_MAX_RUNS = 101
};

/* Keys of runs, the best match first. */
struct matches {
    int64_t keys[LOOKUP_MAX_RUNS];
    size_t count;
};

void lookup_matches(struct answer *answer, const char *text, size_t limit, struct matches *out);

/* Fills the empty `out` with what the request means, or returns -ENODATA. */
int lookup_selection(struct answer *answer, struct selection *out, struct error *err);
