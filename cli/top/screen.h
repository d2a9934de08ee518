/* `top` on a whole terminal, redrawn for every window, until q or a signal. */
#pragma once

#include "cli/shared/feed.h"
#include "cli/shared/show.h"

#define NAMES_HIDDEN_NOTE "function names are for root and the config's trusted_users"

/* `feed` follows the agent on `socket`, and is reopened if the agent restarts. */
int screen_run(struct feed *feed, const char *socket, struct view view, struct error *err);
