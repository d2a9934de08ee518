/* The setting profile { stack_size }, and what the rings can carry. */
#pragma once

#include "base/settings.h"
#include "profiler/options.h"

/* Sets the sizes of the copy in options that have their event and rate. */
int stack_size_read(cfg_t *section, struct profiler_options *options, struct error *err);
