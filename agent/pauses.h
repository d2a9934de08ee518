/*
 * Who has asked for the hardware counters to be free, and until when. A pause is held by a
 * connection, and ends when that closes, or it is left with the agent; either kind also ends at its
 * time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

enum {
    PAUSES_MAX = 128
};

/* Starts as {0}. */
struct pauses {
    struct pause {
        uid_t uid;
        const void *holder; /* NULL if it was left with the agent */
        int64_t until_ns;   /* monotonic */
    } list[PAUSES_MAX];
    size_t count;
};

/* A user has one pause without a holder, which a later one can only extend. -ENOSPC if full. */
int pauses_add(struct pauses *pauses, struct pause pause);

void pauses_drop_holder(struct pauses *pauses, const void *holder);

/* Ends one user's pauses, or everyone's. Returns how many there were. */
size_t pauses_drop_user(struct pauses *pauses, uid_t uid, bool is_everyone);

/* Forgets those whose time is up. Returns when the last one ends, or 0 if there is none. */
int64_t pauses_settle(struct pauses *pauses, int64_t now_ns);
