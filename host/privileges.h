/* Giving up what a process does not need. Call these before it starts any thread. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/*
 * Leaves only the capabilities that sampling and naming use, of those that we have, and no way to
 * gain more. Moves to an empty network namespace where that is allowed.
 */
int privileges_confine_profiler(struct error *err);

/* Whether the capability, a CAP_ constant, is in effect. */
bool privileges_have(int capability);
