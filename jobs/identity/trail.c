#include "jobs/identity/trail.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "jobs/identity/ids.h"
#include "model/job.h"

void trail_init(struct trail *trail, const char *mount, const char *path)
{
    trail->mount = mount;
    trail->path = path;
    trail->count = 0;
    TEXT_COPY(trail->text, path);
    for (size_t at = 0; path[at] == '/' && trail->count < TRAIL_MAX_FOLDERS;) {
        size_t end = at + 1 + strcspn(path + at + 1, "/");
        if (end == at + 1 || end > TRAIL_MAX_BYTES)
            return;
        const char *name = trail->text + at + 1;
        trail->text[end] = '\0';
        /* The kernel writes this for a cgroup that is outside our namespace. */
        if (strcmp(name, "..") == 0)
            return;
        trail->names[trail->count] = name;
        trail->ends[trail->count++] = at = end;
    }
}

const char *trail_name(const struct trail *trail, int depth)
{
    return depth >= 0 && depth < trail->count ? trail->names[depth] : "";
}

/* A depth of -1 is the mount. */
static int folder_stat(const struct trail *trail, int depth, struct stat *out)
{
    char folder[PATH_MAX];
    int length = depth < 0 ? 0 : (int)trail->ends[depth];
    if (snprintf(folder, sizeof folder, "%s%.*s", trail->mount, length, trail->path) >= PATH_MAX)
        return -ENAMETOOLONG;
    return stat(folder, out) < 0 ? -errno : 0;
}

/* Whoever may write in a folder, besides root. */
struct writers {
    uid_t uid; /* or 0 */
    gid_t gid; /* or 0 */
};

static struct writers writers_of(const struct stat *info)
{
    bool is_ours = info->st_uid == 0 || info->st_uid == geteuid();
    return (struct writers){.uid = is_ours ? 0 : info->st_uid,
                            .gid = info->st_mode & S_IWGRP ? info->st_gid : 0};
}

static bool writers_add_to(struct writers known, struct writers next)
{
    return (next.uid && next.uid != known.uid) || (next.gid && next.gid != known.gid);
}

static struct custody custody_by_owners(const struct trail *trail, int depth)
{
    struct custody custody = {.kind = CUSTODY_ROOT};
    struct writers keepers = {0};
    for (int above = -1; above < depth; above++) {
        struct stat info;
        int status = folder_stat(trail, above, &info);
        if (status == -ENOENT || status == -ENODEV)
            break;
        if (status < 0 || (info.st_mode & S_IWOTH))
            return (struct custody){.kind = CUSTODY_ANYONE};
        struct writers writers = writers_of(&info);
        if (!writers_add_to(keepers, writers))
            continue;
        if (custody.kind == CUSTODY_HANDED) {
            custody.is_kept = false;
            break;
        }
        keepers = writers;
        uid_t uid = writers.uid ? writers.uid : JOB_NO_UID;
        custody = (struct custody){CUSTODY_HANDED, above, uid, .is_kept = true};
    }
    return custody;
}

static bool is_user_manager(const char *name, uid_t *uid)
{
    const char *rest = id_read_uid(id_after(name, "user@"), uid);
    return rest && strcmp(rest, ".service") == 0;
}

/* The name of a user's manager counts as well as its owner, as it outlasts the folder. */
struct custody trail_custody(const struct trail *trail, int depth)
{
    for (int above = 0; above < depth; above++) {
        uid_t uid;
        if (!is_user_manager(trail->names[above], &uid))
            continue;
        struct custody outer = custody_by_owners(trail, above);
        outer.is_kept = false;
        return outer.kind == CUSTODY_ROOT ? (struct custody){CUSTODY_SESSION, above, uid, false}
                                          : outer;
    }
    return custody_by_owners(trail, depth);
}
