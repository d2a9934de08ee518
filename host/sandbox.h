/*
 * The system-call filter of a process that parses users' files. Under it a process can read files
 * and others' memory, use perf events and the descriptors that it has, and start threads. It cannot
 * start a program or a process, make a socket, open a file for writing, change a file or another
 * process, or signal anyone but itself.
 *
 * Any other call fails with ENOSYS, on which a newer C library falls back to an older call, and the
 * kernel logs its number.
 */
#pragma once

#include "base/error.h"

/* For good. Call it before any thread is started. It fails where the kernel has no seccomp. */
int sandbox_enter(struct error *err);
