/* Findings as DogStatsD events. docs/statsd.md has the fields. */
#pragma once

#include "model/window.h"
#include "statsd/syntax.h"

/* One line for each finding that opened or closed in the window, if the dialect has events. */
void events_format(const struct syntax *syntax, const struct window *window, struct queue *out);
