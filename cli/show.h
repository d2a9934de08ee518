/* A window for people and for scripts, as `top` and `agent --print` show it. */
#pragma once

#include "cli/layout.h"
#include "model/json.h"

struct view {
    enum rank_by by;
    size_t limit; /* hot rows */
    int columns;  /* 0 for no limit */
};

void show_window(const struct window *window, const struct view *view, struct buffer *out);
json_t *show_window_json(const struct window *window, const struct view *view);
