/*
 * Whether only trusted users can change what a path leads to. Those are root, the owner of this
 * program, and the user who started us through sudo.
 */
#pragma once

#include "base/error.h"

enum guard_kind {
    GUARD_CONTENT, /* of a file, or of all that a folder holds */
    GUARD_PLACE,   /* of a folder that may be sticky and shared, like /tmp */
};

/* Follows links, and passes a path that only trusted users could yet make. -EPERM names a culprit.
 */
int guard_check(const char *path, enum guard_kind kind, struct error *err);

/* The same where we are root outside a pod; elsewhere all passes. `what` is like "the config". */
int guard_check_for_root(const char *what, const char *path, enum guard_kind kind,
                         struct error *err);
