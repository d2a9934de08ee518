/*
 * Which function answers for a sample: the innermost that is the program's own. Time in memcpy, the
 * allocator or the kernel goes to the function that asked for it.
 */
#pragma once

#include "model/profile.h"

/* The leaf if there is no such function. It may have no name. */
struct frame blame_stack(const struct profile *profile, int stack);

bool frame_has_name(struct frame frame);

/* Never 0, and the same for a function's clones, such as "solve.isra.0", in any file. */
uint64_t function_key(struct frame frame);

/*
 * The function that answers for most of a run's samples, or of those in the kernel. False if none
 * does, or there are too few.
 */
bool blame_run(const struct profile *profile, uint64_t run, bool is_kernel_only, struct frame *out);
