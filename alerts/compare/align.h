/* Spells two profiles alike, so that the same code has the same frame in both. */
#pragma once

#include "model/profile.h"

enum side {
    BEFORE,
    AFTER,
    SIDES,
};

/*
 * New profiles, which the caller destroys even after a failure. Functions lose the suffixes that
 * compilers give to their copies, and a binary that was renamed gets its later name in both.
 * Samples in the kernel are left out unless `keeps_kernel`.
 */
int profiles_align(const struct profile *const from[SIDES], bool keeps_kernel,
                   struct profile *out[SIDES]);

bool frame_is_unknown(struct frame frame);
