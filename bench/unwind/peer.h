/* The same samples unwound by libdwfl, with one session for each address space. */
#pragma once

#include "bench/unwind/capture.h"
#include "profiler/unwind/unwinder.h"

/* It must stay where it is while there are sessions. */
struct peer {
    const struct record *sample;
    uint64_t addresses[UNWIND_MAX_FRAMES]; /* as in a walked_frame */
    size_t count;
    bool is_copy_too_short; /* it asked for a word of the stack above the copy */
};

void peer_walk(struct peer *peer, struct space *space, const struct record *sample);
void peer_end(struct capture *capture);

/* For a space that has been walked: the function at an address, or else its section, or "?". */
const char *peer_name(const struct space *space, uint64_t address);
