/* The phases that programs said they were in: the BINARY_LABEL frames of a profile. */
#pragma once

#include "model/profile.h"

#define PHASE_NONE "[no label]"

/*
 * For each stack, a frame that stands for its phase: the BINARY_LABEL frame, one that is called
 * PHASE_NONE, or a root such as FRAME_OVERFLOW whose phase is not known. Equal frames have equal
 * pointers. The caller frees the array; NULL if memory runs out.
 */
struct frame *profile_phases(const struct profile *profile);

/* A new profile with the samples of one phase, or of PHASE_NONE. NULL if memory runs out. */
struct profile *profile_of_phase(const struct profile *profile, const char *name);
