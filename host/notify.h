/* Telling a service manager how we are, by the protocol of sd_notify(3). Nothing here blocks. */
#pragma once

#include <stdbool.h>

#include "host/socket.h"

/* All zeros is one that has nobody to tell. */
struct notifier {
    struct endpoint manager; /* of size 0 if there is none */
    int keeper_fd;           /* or 0; it gets only what is for the watchdog */
    int64_t watchdog_ns;     /* or 0 */
    int64_t fed_ns;
    char unsent[512]; /* the latest state, if the manager had no room for it */
};

/* Removes the manager's variables from the environment, so call it before any thread starts. */
struct notifier notifier_from_environment(void);

/* One that feeds a parent's watchdog over a connected socket, which it does not own. */
struct notifier notifier_for_keeper(int fd, int64_t watchdog_ns);

/* `status` is one line for `systemctl status`. */
void notifier_ready(struct notifier *notifier, const char *status);
void notifier_reloading(struct notifier *notifier);
void notifier_stopping(struct notifier *notifier);

/* To be called once a second, but for rests. Feeds the watchdog if that is due and we are healthy.
 */
void notifier_tick(struct notifier *notifier, bool is_healthy);

/* Whether the next tick may be that long in coming. */
bool notifier_may_rest(const struct notifier *notifier, int64_t duration_ns);
