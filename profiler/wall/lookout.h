/*
 * Takes looks on a thread of its own, because a process's memory can hang for good. A thread that
 * hangs is left behind, and its process is only glanced at until it is back. One thread at a time.
 */
#pragma once

#include "base/error.h"
#include "profiler/wall/look.h"

enum {
    LOOKOUT_BATCH = 16,
    LOOKOUT_MAX_STUCK = 4, /* past that, no process's memory is read */
};

struct lookout;

int lookout_create(size_t stack_bytes, struct lookout **out, struct error *err);
void lookout_destroy(struct lookout *lookout);

/*
 * Fills in up to LOOKOUT_BATCH looks that have their ids. Their copies last until the next call.
 * Returns how many were only glances.
 */
size_t lookout_take(struct lookout *lookout, struct look *looks, size_t count);
