/* Naming a recording's frames on another machine, from the files that it has by build id. */
#pragma once

#include "model/profile.h"

/*
 * A copy of `profile` in which each model/unnamed.h frame has its name or is FRAME_UNKNOWN. Files
 * are looked for in `folders` and in /usr/lib/debug (build_search.h). NULL if memory runs out.
 */
struct profile *profile_name_offline(const struct profile *profile, char *const *folders,
                                     size_t folder_count);
