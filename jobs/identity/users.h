/* Users' names, from the name service, of which the latest few are remembered. For one thread. */
#pragma once

#include "model/job.h"

/* Starts as {0}. */
struct users {
    struct user {
        uid_t uid;
        int64_t expires_ns;
        char name[sizeof((struct job *)0)->user];
    } known[32];
};

/* The name, or the number if there is none. NULL if users_look_up() has to be asked. */
const char *users_recall(const struct users *users, uid_t uid);

/* The same, but it blocks for as long as the name service does. NULL if that failed. */
const char *users_look_up(struct users *users, uid_t uid);
