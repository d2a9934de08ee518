/* One series, read from the text of a table. docs/detect.md says which tables. */
#pragma once

#include "base/cleanup.h"
#include "cli/detect/sheet.h"

enum {
    TRACE_MAX_ROWS = 5000000,
};

struct trace_row {
    double time;       /* epoch seconds */
    double value;      /* NaN for a gap */
    const char *start; /* in the text */
    unsigned line;
    int again_sec; /* how much later the local clocks showed this time again, or 0 */
};

/* It starts as {0}. */
struct trace {
    struct trace_row *rows; /* in order of time, and without the gaps */
    size_t count;
    size_t gaps;
    double step_sec; /* the median, or 0 if all rows have one time */
    char title[96];
    bool is_rate;        /* counts were divided by their seconds */
    struct buffer notes; /* lines for the user, on what was assumed or left out */
};

/* Messages leave the file's name to the caller. -ENODATA if there are no rows. */
int trace_read(const char *text, const struct sheet_options *options, struct trace *out,
               struct error *err);

void trace_deinit(struct trace *trace);
DEFINE_VALUE_CLEANUP(trace_deinit, struct trace)
