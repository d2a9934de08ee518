/* Which build a mapped file is, and whether its path means that file to us. One thread at a time.
 */
#pragma once

#include "model/profile.h"
#include "model/unnamed.h"
#include "profiler/naming.h"

/* Visits the file, unless it is known already or has been tried since `since_ns`. */
void build_learn(struct readers *readers, const struct location *location, int64_t since_ns,
                 int64_t deadline_ns);

/* Counts samples for the build of a program. One that could not be visited is left out. */
void build_add_samples(const struct location *program, uint64_t run, uint64_t samples,
                       struct profile *profile);

/* False if the file has no build id, or only a visit could tell. */
bool build_locate(const struct location *location, struct unnamed *out);
