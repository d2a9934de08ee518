/*
 * How much of a stack is worth copying, going by what walks have needed. The size shrinks slowly
 * and comes back at the first stack that does not fit. Each period is twice as long as the last, so
 * that ever fewer stacks are lost to that. It starts as zeros, and belongs to one thread.
 */
#pragma once

#include <stdint.h>

#define COPY_UNLIMITED UINT64_MAX

struct copies {
    uint64_t fitted_bytes; /* 0 while there is no limit */
    uint64_t most_bytes;   /* that a walk has needed in this period */
    uint64_t walks;
    int64_t since_ns;
    unsigned doublings;
};

/* A walk whose copy was too short needs COPY_UNLIMITED. */
void copies_note(struct copies *copies, uint64_t needed_bytes);

/* The size for now, in whole KB; or COPY_UNLIMITED. To be called after each drain. */
uint64_t copies_fit(struct copies *copies, int64_t now_ns);
