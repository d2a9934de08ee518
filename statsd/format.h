/*
 * Windows to lines. A formatter remembers what it has told the server, and knows nothing of
 * sockets. Its lines point into it, so it must outlive them. docs/statsd.md lists the names.
 */
#pragma once

#include "model/window.h"
#include "statsd/job_series.h"
#include "statsd/traces.h"

struct formatter {
    struct syntax syntax;
    size_t top;
    struct transients frames;
    struct transients markers;    /* hot.other, and stale.NAME for each gauge that was ever sent */
    uint64_t frames_without_name; /* times that a share went to hot.other */
    struct job_series jobs;       /* off, unless job_series_init() follows formatter_init() */
    struct traces traces;         /* likewise, for traces_init() */
    struct remainders remainders;
    bool has_said_up;
};

void formatter_init(struct formatter *formatter, const struct syntax *syntax, size_t top,
                    size_t max_frame_names);
void formatter_deinit(struct formatter *formatter);

void format_window(struct formatter *formatter, const struct window *window, struct queue *out);

/* The last words of an agent that stops. */
void format_farewell(struct formatter *formatter, struct queue *out);
