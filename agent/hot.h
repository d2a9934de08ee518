/* The hot-frame metrics: a fixed number of slots that a window's profile fills. */
#pragma once

#include "model/window.h"

/* Without stacks there is no share of them that is cut off. */
int hot_add_metrics(struct catalogue *catalogue, int top, bool has_stacks, struct error *err);

/* From the window's profile. If it has none, `trust` says why. */
void hot_fill(struct window *window, int top, struct value trust);
