/* Staying within the limit on file descriptors: each event takes one on each CPU that counts it. */
#pragma once

#include "counters/plan.h"

/* Marks the events that do not fit in `budget`, the last ones first, and returns what all need. */
int64_t budget_shed(const struct plan *plan, const bool *opens, int64_t budget, bool *is_shed);

/* What is left of a process's limit once sockets, files and the outputs have had their share. */
int64_t budget_from_limit(int64_t limit);
