/* The processes in a job's cgroup folder and below it, or the first of them if there are many. */
#pragma once

#include "host/portrait.h"

enum {
    MEMBERS_MAX = 128
};

struct members {
    size_t count;
    struct portrait items[MEMBERS_MAX + 1]; /* the oldest first */
    const struct portrait *hinted;          /* one of them, or NULL */
};

/* `hint`, which may be 0, is among them however many there are, if it is in the folder. */
void members_read(const char *folder, pid_t hint, struct members *out);
