/* Windows with planted contents. */
#pragma once

#include "model/window.h"

/* From lines of "GROUP KIND NAME", each ending in a semicolon. */
struct catalogue *catalogue_from(const char *lines);

/* From 1000 to 1002, with every value missing. */
struct window *window_from(const char *lines);
