/* A process and all that descends from it, as /proc shows them at one moment. */
#pragma once

#include <stddef.h>

#include "base/cleanup.h"
#include "host/process.h"

/* It starts as {0}. */
struct family {
    pid_t *pids; /* parents first */
    size_t count;
};

/*
 * -ESRCH if there is no such process. Orphans have a new parent, and so are not found. If we
 * descend from it ourselves, our own children are left out.
 */
int family_list(pid_t root, struct family *out);
void family_deinit(struct family *family);
DEFINE_VALUE_CLEANUP(family_deinit, struct family)

/* The process that a thread belongs to, or -ESRCH. */
pid_t family_process_of(pid_t tid);

/* Whether none of its threads runs any more, even if it has not been waited for. */
bool family_process_has_ended(pid_t pid);
