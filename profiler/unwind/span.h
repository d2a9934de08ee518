/* Stretches of addresses, or of offsets in a file. */
#pragma once

#include <stdbool.h>

#include "base/macros.h"

struct span {
    uint64_t start;
    uint64_t end;
};

static inline bool span_holds(struct span span, uint64_t address)
{
    return address >= span.start && address < span.end;
}

static inline void span_narrow(struct span *span, struct span other)
{
    *span = (struct span){MAX(span->start, other.start), MIN(span->end, other.end)};
}

/* Whether `part` holds the address. Either way `gap` shrinks to the address's side of its edges. */
static inline bool gap_split(struct span *gap, uint64_t address, struct span part)
{
    if (span_holds(part, address))
        span_narrow(gap, part);
    else if (part.start > address)
        gap->end = MIN(gap->end, part.start);
    else
        gap->start = MAX(gap->start, part.end);
    return span_holds(part, address);
}
