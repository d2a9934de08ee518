/*
 * How the keeper tells that its agent hangs. The agent sends signs of life to its standard output
 * as it would to a service manager, and the keeper looks for them a few times a minute.
 *
 * It counts looks, not time. So a stop, a freeze or a suspend that takes in the keeper too is one
 * look however long it lasts, and the agent gets its chance afterwards.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/macros.h"

/* As in perfgauge.service. */
#define WATCHDOG_NS (60 * NS_PER_SEC)

struct watchdog {
    int fd;
    int64_t due_ns; /* of the next look, monotonic */
    int silent_looks;
};

/* Returns the agent's end of the channel. */
int watchdog_open(struct watchdog *watchdog, int64_t now_ns, struct error *err);
void watchdog_close(struct watchdog *watchdog);
DEFINE_VALUE_CLEANUP(watchdog_close, struct watchdog)

/* Takes a look, if one is due. True once the agent has been silent for WATCHDOG_NS. */
bool watchdog_look(struct watchdog *watchdog, int64_t now_ns);
