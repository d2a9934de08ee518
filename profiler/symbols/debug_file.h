/* Finding the symbols that were split off a binary. */
#pragma once

#include <sys/types.h>

#include "profiler/symbols/elf.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/*
 * Opens the debug file of `binary`, which lies at `path` for the thread `tid` (0 for us). It looks
 * by build id and by debug link, in that thread's root and in ours, and takes only a file that has
 * a symbol table and the same build id or, if there is none, the link's checksum.
 */
int debug_file_open(const struct elf *binary, const char *path, pid_t tid, struct elf *out);
