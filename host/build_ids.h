/*
 * Whether to ask the kernel for build ids in the records of mappings.
 *
 * Many kernels from 5.12 on mark a record as holding a build id once, for all who get it. Another
 * tool that asked for none then finds the mark on a device and an inode, and takes those for a
 * build id: a user's `perf record` would break for as long as we sample.
 */
#pragma once

#include <stdbool.h>

/* Tries it on the calling thread, where no other tool is affected. False if it cannot tell. */
bool build_ids_are_harmless(void);
