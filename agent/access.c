#include "agent/access.h"

#include <grp.h>
#include <pwd.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"

static int entry_add(struct access_list *list, struct access_entry entry)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->entries[i].is_group == entry.is_group && list->entries[i].id == entry.id)
            return 0;
    if (list->count == ACCESS_MAX_ENTRIES)
        return -E2BIG;
    list->entries[list->count++] = entry;
    return 0;
}

int access_add_uid(struct access_list *list, uid_t uid)
{
    return entry_add(list, (struct access_entry){false, uid});
}

int access_add(struct access_list *list, const char *entry)
{
    if (strcmp(entry, "*") == 0) {
        list->has_everyone = true;
        return 0;
    }
    bool is_group = entry[0] == '@';
    const char *name = entry + is_group;
    uint64_t id;
    if (text_parse_u64(name, &id) == 0 && id < UINT32_MAX)
        return entry_add(list, (struct access_entry){is_group, (uint32_t)id});
    const struct group *group = is_group ? getgrnam(name) : NULL;
    const struct passwd *user = is_group ? NULL : getpwnam(name);
    if (!group && !user)
        return -ENOENT;
    return entry_add(list, (struct access_entry){is_group, group ? group->gr_gid : user->pw_uid});
}

void access_add_setting(struct access_list *list, cfg_t *section, const char *key)
{
    for (unsigned i = 0; i < cfg_size(section, key); i++) {
        const struct setting *entry = settings_item(section, key, i);
        int status = access_add(list, entry->text);
        if (status == -E2BIG)
            log_warning("%s: %s holds at most %d entries, so \"%s\" is left out; use a @group",
                        entry->where, key, ACCESS_MAX_ENTRIES, entry->text);
        else if (status < 0 && !entry->is_default)
            log_warning("%s: %s: this node has no \"%s\"", entry->where, key, entry->text);
    }
}

void access_add_list(struct access_list *list, const struct access_list *more)
{
    list->has_everyone |= more->has_everyone;
    for (size_t i = 0; i < more->count; i++)
        entry_add(list, more->entries[i]);
}

bool access_equal(const struct access_list *left, const struct access_list *right)
{
    bool is_equal = left->has_everyone == right->has_everyone && left->count == right->count;
    for (size_t i = 0; is_equal && i < left->count; i++)
        is_equal = left->entries[i].is_group == right->entries[i].is_group &&
                   left->entries[i].id == right->entries[i].id;
    return is_equal;
}

int peer_identify(int fd, struct peer *out)
{
    socklen_t size = sizeof out->credentials;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &out->credentials, &size) < 0)
        return last_errno();
    out->groups[0] = out->credentials.gid;
    size = sizeof out->groups - sizeof(gid_t);
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, out->groups + 1, &size) < 0)
        size = 0;
    out->group_count = 1 + size / sizeof(gid_t);
    return 0;
}

bool peer_is_owner(const struct peer *peer)
{
    return peer->credentials.uid == 0 || peer->credentials.uid == geteuid();
}

static bool entry_matches(struct access_entry entry, const struct peer *peer)
{
    for (size_t i = 0; i < peer->group_count && entry.is_group; i++)
        if (peer->groups[i] == entry.id)
            return true;
    return !entry.is_group && peer->credentials.uid == entry.id;
}

bool access_admits(const struct access_list *list, const struct peer *peer)
{
    for (size_t i = 0; i < list->count; i++)
        if (entry_matches(list->entries[i], peer))
            return true;
    return list->has_everyone || peer_is_owner(peer);
}
