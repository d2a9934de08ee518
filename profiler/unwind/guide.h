/* A runtime that knows the way through code that it has generated, and what that code is called. */
#pragma once

#include "profiler/unwind/frame.h"
#include "profiler/unwind/unwinder.h"

/* The part of a walk that is handed to a guide. */
struct passage {
    const struct stack_copy *stack;
    bool is_copy_full;
    struct registers *frame; /* it is left at the first caller that is not the guide's */
    bool is_interrupted;     /* the frame is at any instruction, not after a call */
    struct walk *walk;       /* it gets the frame and its callers, and its end if that comes */
};

struct guide {
    bool (*owns)(void *context, uint64_t address);
    /* From a frame that it owns. False if the walk has ended. */
    bool (*lead)(void *context, const struct passage *passage);
    void *context;
};
