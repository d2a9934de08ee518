/* Windows with planted contents. */
#pragma once

#include "model/window.h"

/*
 * Two seconds long, with every value missing: the counts `faults` and `reads`, the gauges
 * `reads_per_sec`, `level` and `agent_up`, and the text `note`.
 */
struct window *plant_window(void);

void plant_frame(struct window *window, const char *function, const char *binary, int samples);
