/* Giving up what a process does not need. Call these before it starts any thread. */
#pragma once

#include <linux/capability.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* A set of capabilities is a uint64_t of these. */
#define PRIVILEGE(name) (UINT64_C(1) << CAP_##name)

/* Debian reserves it and systemd never hands it out, so no user can signal the profiler. */
#define PROFILER_UID 65529

/* Those that open node-wide events on this node. */
uint64_t privileges_for_perf(void);

/* Those that a profiler uses, and those with which its parent has it leave root and ends it. */
uint64_t privileges_for_profiler(void);

uint64_t privileges_held(void);

/* Whether the capability, a CAP_ constant, is in effect. */
bool privileges_have(int capability);

/* Whether we run as root, or as a profiler that did. */
bool privileges_are_from_root(void);

/* Drops all others. With CAP_SETPCAP they also leave the bounding set, so no exec gives them back.
 */
int privileges_keep(uint64_t kept, struct error *err);

/*
 * Leaves only the capabilities that sampling and naming use, of those that we have, and no way to
 * gain more. Root becomes PROFILER_UID where it may, which clears the signal for a parent's death.
 */
int privileges_confine_profiler(struct error *err);

/* Appends "CAP_KILL, CAP_SETUID". */
void privileges_describe(uint64_t set, struct buffer *out);
