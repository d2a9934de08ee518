/* A list of users and groups who may do something. Names are looked up as they are added. */
#pragma once

#include <sys/socket.h>

#include "base/settings.h"

enum {
    ACCESS_MAX_ENTRIES = 64
};

/* Starts as {0}, which admits root and the agent's own user. */
struct access_list {
    bool has_everyone;
    struct access_entry {
        bool is_group;
        uint32_t id;
    } entries[ACCESS_MAX_ENTRIES];
    size_t count;
};

/* An entry is a user, a uid, "@group", "@gid" or "*". -ENOENT if this node has no such name. */
int access_add(struct access_list *list, const char *entry);
int access_add_uid(struct access_list *list, uid_t uid);

/* Adds a config's list. Unknown names are logged, because one config serves many nodes. */
void access_add_setting(struct access_list *list, cfg_t *section, const char *key);

void access_add_list(struct access_list *list, const struct access_list *more);
bool access_equal(const struct access_list *left, const struct access_list *right);

/* Who is at the other end of a unix socket. */
struct peer {
    struct ucred credentials;
    gid_t groups[256];
    size_t group_count;
};

int peer_identify(int fd, struct peer *out);
bool peer_is_owner(const struct peer *peer);
bool access_admits(const struct access_list *list, const struct peer *peer);
