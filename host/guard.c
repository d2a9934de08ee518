#include "host/guard.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/text.h"
#include "host/process.h"

enum {
    MAX_LINKS = 40
};

struct way {
    char passed[PATH_MAX]; /* has no link; empty at the root */
    struct stat info;      /* of that */
    char ahead[PATH_MAX];
    char *next; /* in `ahead` */
    int links;
};

static bool user_is_trusted(uid_t uid)
{
    struct stat program;
    uint64_t sudoer;
    const char *text = secure_getenv("SUDO_UID");
    return uid == 0 || (stat(PROCESS_SELF, &program) == 0 && uid == program.st_uid) ||
           (text && text_parse_u64(text, &sudoer) == 0 && uid == sudoer);
}

static bool is_shared(const struct stat *info)
{
    return (S_ISDIR(info->st_mode) || S_ISREG(info->st_mode) || S_ISFIFO(info->st_mode)) &&
           ((info->st_mode & S_IWOTH) || ((info->st_mode & S_IWGRP) && info->st_gid != 0));
}

static int entry_check(const char *path, const struct stat *info, bool may_be_sticky,
                       struct error *err)
{
    if (!user_is_trusted(info->st_uid))
        return error_set(err, -EPERM, "%.300s belongs to uid %u; give it to root with `chown -h`",
                         path, info->st_uid);
    if (is_shared(info) && !(may_be_sticky && S_ISDIR(info->st_mode) && (info->st_mode & S_ISVTX)))
        return error_set(err, -EPERM, "%s can write to %.300s; run `chmod go-w` on it",
                         info->st_mode & S_IWOTH ? "any user" : "its group", path);
    return 0;
}

/* Starts again from the root, with `path` in front of what is ahead. */
static int way_redirect(struct way *way, const char *path)
{
    char whole[PATH_MAX];
    int length = snprintf(whole, sizeof whole, "/./%s/%s/%s", path[0] == '/' ? "" : way->passed,
                          path, way->next ? way->next : "");
    TEXT_COPY(way->ahead, whole);
    way->next = way->ahead;
    way->passed[0] = '\0';
    return (size_t)length < sizeof whole && way->links++ < MAX_LINKS ? 0 : -ELOOP;
}

/* -ENOENT where the way ends early, and safely. */
static int way_step(struct way *way, const char *name, struct error *err)
{
    char path[PATH_MAX];
    char target[PATH_MAX] = "";
    bool is_folder_shared = is_shared(&way->info);
    snprintf(path, sizeof path, "%s/%s", way->passed, name);
    if (lstat(path, &way->info) < 0)
        return errno == ENOENT && is_folder_shared
                   ? error_set(err, -EPERM, "any user could make %.300s; make it first", path)
                   : -ENOENT;
    int status = entry_check(path, &way->info, true, err);
    if (status < 0)
        return status;
    if (!S_ISLNK(way->info.st_mode)) {
        if (strcmp(name, ".") != 0)
            TEXT_COPY(way->passed, path);
        return 0;
    }
    if (readlink(path, target, sizeof target - 1) < 0 || way_redirect(way, target) < 0)
        return error_set(err, -ELOOP, "the link %.300s cannot be followed", path);
    return 0;
}

int guard_check(const char *path, enum guard_kind kind, struct error *err)
{
    struct way way = {0};
    if ((path[0] != '/' && !getcwd(way.passed, sizeof way.passed)) || way_redirect(&way, path) < 0)
        return error_set(err, -ENAMETOOLONG, "%.300s cannot be followed", path);
    for (const char *name; (name = strsep(&way.next, "/"));) {
        int status = name[0] ? way_step(&way, name, err) : 0;
        if (status < 0)
            return status == -ENOENT ? 0 : status;
    }
    return entry_check(way.passed[0] ? way.passed : "/", &way.info, kind == GUARD_PLACE, err);
}

int guard_check_for_root(const char *what, const char *path, enum guard_kind kind,
                         struct error *err)
{
    /* The kubelet makes a pod's volumes open to all, below folders that only root can enter. */
    if (geteuid() != 0 || getenv("KUBERNETES_SERVICE_HOST"))
        return 0;
    int status = guard_check(path, kind, err);
    return status < 0 ? error_wrap(err, status, "root cannot trust %s %.200s", what, path) : 0;
}
