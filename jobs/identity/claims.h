/*
 * Which job a process says that it is in. It is its user's word, so only well-formed ids are taken,
 * and never a uid.
 */
#pragma once

#include "host/portrait.h"
#include "jobs/identity/layouts.h"

/* Sets of the schedulers that tell their jobs who they are. 0 is the empty one. */
typedef unsigned claimants;

claimants claimants_included(const struct layouts *layouts);
claimants claimants_named(const char *scheduler);

/*
 * Sets the scheduler, id, alias and name, from the first of `wanted` that the environment names.
 * The last two may be empty. It blocks for as long as the process's memory or files do.
 * A prolog or an epilog counts only in the job's folder: it can name a job, but not make one.
 */
bool claim_read(const struct portrait *process, claimants wanted, bool is_in_folder,
                struct job *out);

/* If the claim fits the id that a folder has, gives that job the id that its user knows. */
bool claim_adopt(struct job *job, const struct job *claim);
