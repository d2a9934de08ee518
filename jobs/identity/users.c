#include "jobs/identity/users.h"

#include <errno.h>
#include <pwd.h>
#include <stdio.h>

#include "base/macros.h"
#include "base/text.h"
#include "host/clock.h"

#define LIFETIME_NS (600 * NS_PER_SEC)

const char *users_recall(const struct users *users, uid_t uid)
{
    const struct user *user = &users->known[uid % ARRAY_SIZE(users->known)];
    return user->uid == uid && clock_monotonic_ns() < user->expires_ns ? user->name : NULL;
}

const char *users_look_up(struct users *users, uid_t uid)
{
    struct passwd entry;
    struct passwd *found = NULL;
    char texts[16384];
    int code = getpwuid_r(uid, &entry, texts, sizeof texts, &found);
    if (code != 0 && code != ENOENT && code != ESRCH)
        return NULL;
    struct user *user = &users->known[uid % ARRAY_SIZE(users->known)];
    *user = (struct user){.uid = uid, .expires_ns = clock_monotonic_ns() + LIFETIME_NS};
    /* A name that was cut could be somebody else's. */
    if (!found || !TEXT_COPY(user->name, found->pw_name))
        snprintf(user->name, sizeof user->name, "%u", uid);
    text_make_printable(user->name);
    return user->name;
}
