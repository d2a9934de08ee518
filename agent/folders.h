/*
 * The folders that the agent writes in. Any but the socket's may be on a server that hangs, and the
 * agent must count all the same, so those are looked at by children, under one deadline.
 */
#pragma once

#include "agent/config.h"

/* Those in which writing takes more than being their owner. */
struct foreign_folders {
    bool state, spool, textfile, socket;
};

/*
 * Fails as guard_check_for_root() does, for the state folder and the socket's. A state folder that
 * hangs passes, since it is checked again before it is used.
 *
 * If `foreign` is NULL, the outputs' folders are left alone.
 */
int folders_check(const struct config *config, struct foreign_folders *foreign, struct error *err);

/* The same for the socket's alone. */
int folders_check_socket(const struct config *config, struct error *err);
