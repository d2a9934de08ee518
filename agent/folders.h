/*
 * The folders that the agent writes in. Any but the socket's may be on a server that hangs, and the
 * agent must count all the same, so those are looked at by children, under one deadline.
 */
#pragma once

#include "agent/config.h"

/*
 * Fails as guard_check_for_root() does, for the state folder and the socket's. A state folder that
 * hangs passes, since it is checked again before it is used.
 *
 * `has_foreign` says whether writing in any takes more than being its owner. If it is NULL, the
 * outputs' folders are left alone.
 */
int folders_check(const struct config *config, bool *has_foreign, struct error *err);
