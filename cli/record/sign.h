/*
 * How `perfgauge stop` finds a recording by its name, and learns how it went.
 *
 * A recorder holds a locked file in memory that is called after the recording, and others find it
 * among the descriptors in /proc. So there is no folder for another user to take first, the owner
 * is the kernel's word, and a name is free again the moment that its recorder is gone.
 */
#pragma once

#include <signal.h>

#include "base/error.h"
#include "model/json.h"

/* It asks a recorder to end. Any other process that may have taken the pid ignores it. */
#define SIGN_STOP_SIGNAL SIGURG

#define SIGN_ANY_USER ((uid_t)-1)

bool sign_name_is_valid(const char *name);

/* A descriptor. -EEXIST if this user has a recording of that name already. */
int sign_put_up(const char *name, struct error *err);

/* Hands `outcome` to those who wait, frees the name and leaves `*fd` -1. */
void sign_take_down(int *fd, const json_t *outcome);

/*
 * Ends a recording and waits for its outcome. With SIGN_ANY_USER, our own comes first, and
 * another's is taken only if it is the only one. -ENODATA if there is none. Any user can make up an
 * outcome, so it calls verb_confine() before it reads that.
 */
int sign_stop(const char *name, uid_t user, json_t **outcome, struct error *err);
