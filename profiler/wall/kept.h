/*
 * Where a blocked thread was found, kept for as long as it does not run, so that looking at it
 * again is cheap. What finds no room is read anew each time. One thread at a time.
 */
#pragma once

#include "profiler/wall/look.h"

/* The room that is left. */
struct keeping {
    size_t bytes;
    size_t descriptors;
};

/* It starts as zeros. */
struct kept {
    bool is_set;
    bool has_fd;
    int schedule_fd;
    struct stop stop; /* the copy is its own */
};

struct keeping keeping_within(size_t bytes);

/* `kept` must be unset, and stays so if there is no room. */
void kept_set(struct keeping *keeping, struct kept *kept, const struct stop *stop);
void kept_forget(struct keeping *keeping, struct kept *kept);

/* Fills in a look that has its ids, if the thread has not run since `last`. It never blocks. */
bool kept_recall(struct keeping *keeping, struct kept *kept, const struct schedule *last,
                 struct look *look);
