/*
 * The series whose labels hold users' names. Each describes one window and nothing is remembered,
 * so a page's size depends on the caps alone. A lack of memory marks `out` as failed.
 */
#pragma once

#include "base/buffer.h"
#include "model/window.h"
#include "prometheus/options.h"

#define NAME_OTHER "[other]"

/* The `top` largest jobs that are not idle, then the other jobs, the system and the unattributed.
 */
void named_jobs_write(const struct window *window, size_t top, struct buffer *out);

/* The `top` hottest functions, then the rest. */
void named_frames_write(const struct window *window, size_t top, struct buffer *out);

/* Those that are open. */
void named_findings_write(const struct window *window, struct name_caps caps, struct buffer *out);
