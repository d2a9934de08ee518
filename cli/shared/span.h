/* A stretch of history as one window, as `top` asks for it and shows it. */
#pragma once

#include "cli/shared/ask.h"
#include "cli/shared/show.h"
#include "cli/shared/source.h"

/* A new `span` request, or NULL. */
json_t *span_request(const struct source *source, const struct view *view);

/* What picks that window out of history. */
struct source span_source_of(const struct window *window);

/* The answer's window, with the jobs and the rest put in it if it is by job. `answer` owns it. */
json_t *span_window(const struct answer *answer);

/* A line that names the window's job, if it has one, and the heading. */
void span_show_heading(const json_t *window, int columns, struct buffer *out);

void span_show(const struct answer *answer, const struct view *view, struct buffer *out);
