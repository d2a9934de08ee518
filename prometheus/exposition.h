/* From a window to the text of the page. No I/O. */
#pragma once

#include "base/buffer.h"
#include "base/map.h"
#include "model/window.h"
#include "prometheus/options.h"

/* What a page needs beyond one window. */
struct exposition {
    struct map totals; /* of each count, by the hash of its name */
    struct name_caps caps;
    double interval_seconds;
    double started_at;      /* epoch seconds */
    double last_window_end; /* 0 before the first */
};

void exposition_init(struct exposition *exposition, double started_at);
void exposition_deinit(struct exposition *exposition);

/* Adds a window's counts to the totals, and forgets those that its catalogue lacks. */
void exposition_count(struct exposition *exposition, const struct window *window);

/* The page for the window that was counted last. */
void exposition_write(const struct exposition *exposition, const struct window *window,
                      struct buffer *out);

/* The page with no measurements: before the first window, or with `is_down` once they stop. */
void exposition_write_bare(const struct exposition *exposition, bool is_down, struct buffer *out);
