/* What `record` tells its user: a line while it runs, and a summary at the end. */
#pragma once

#include "cli/record/take.h"
#include "model/json.h"

/* It starts as {0}, and shows nothing unless standard error is a terminal that is ours. */
struct progress_line {
    int64_t drawn_ns;
    bool is_drawn;
};

void progress_line_draw(struct progress_line *line, const struct order *order,
                        struct take_progress progress);
void progress_line_clear(struct progress_line *line);

/* docs/recording.md has the fields. NULL if memory runs out. */
json_t *summary_make(const struct recording *recording, const char *path, size_t size_bytes);

/* Onto standard error. `path` is the file as the user spelled it. */
void summary_show(const json_t *summary, const char *path);
