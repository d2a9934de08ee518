/*
 * The system-call filter of a process that parses users' files. Under it a process can read files
 * and others' memory, use perf events and the descriptors that it has, and start threads. It cannot
 * start a program or a process, make a socket, open a file for writing, change a file or another
 * process, or signal anyone but itself. Of a terminal it can only ask. host/scribe.h writes for it.
 * What a perf event does is beyond any filter; see docs/security.md.
 *
 * Any other call fails with ENOSYS, on which a newer C library falls back to an older call, and the
 * kernel logs its number.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* For good, and for all threads. It fails where the kernel has no seccomp. */
int sandbox_enter(struct error *err);

/*
 * The same for the parent of a command, which was forked before and so stays free. As a shell can,
 * it may also signal that child and its group, and pass the terminal on. If it traces the child, it
 * may let it go on, but not change it. With a `child` of 0 this is sandbox_enter().
 */
int sandbox_enter_as_parent(pid_t child, struct error *err);
