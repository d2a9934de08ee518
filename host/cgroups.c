#include "host/cgroups.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "base/text.h"
#include "host/file.h"
#include "host/lines.h"
#include "host/mounts.h"

enum {
    MAX_DEPTH = 32,
    MAX_FOLDERS = 65536,
    TOP_INODE = 1,
};

struct search {
    const char *controller; /* empty for v2 */
    const char *below;
    struct hierarchy found;
};

struct loading {
    struct hierarchies *all;
    const char *below;
    char mountinfo[PATH_MAX];
    int perf_number;
};

static bool list_has(const char *list, const char *item)
{
    size_t length = strlen(item);
    for (const char *next = list; next; next = strchr(next, ',') ? strchr(next, ',') + 1 : NULL)
        if (strncmp(next, item, length) == 0 && (next[length] == ',' || next[length] == '\0'))
            return true;
    return false;
}

/* mountinfo writes a space, a tab, a newline and a backslash in octal. */
static bool unescape(char *out, size_t size, const char *text)
{
    size_t length = 0;
    for (; *text && length + 1 < size; length++) {
        bool is_escape = text[0] == '\\' && strspn(text + 1, "01234567") >= 3;
        out[length] =
            (char)(is_escape ? (text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0')
                             : text[0]);
        text += is_escape ? 4 : 1;
    }
    out[length] = '\0';
    return *text == '\0';
}

static bool is_at_or_below(const char *path, const char *folder)
{
    size_t length = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
    return strncmp(path, folder, length) == 0 && (path[length] == '/' || path[length] == '\0');
}

/*
 * mountinfo gives a root as seen from our cgroup namespace. There "/" can be any folder, and the
 * kernel's top is "/.." or "/../..", which its tracepoints know nothing of.
 */
static void top_recognise(struct hierarchy *mounted)
{
    struct stat info;
    mounted->is_whole = mounted->root[strspn(mounted->root, "/.")] == '\0' &&
                        stat(mounted->mount, &info) == 0 && info.st_ino == TOP_INODE;
    if (mounted->is_whole)
        mounted->root[0] = '\0';
}

static bool shows_more(const struct hierarchy *one, const struct hierarchy *other)
{
    if (!other->mount[0] || one->is_whole != other->is_whole)
        return !other->is_whole;
    return strlen(one->root) < strlen(other->root);
}

/* ID PARENT DEVICE ROOT MOUNT OPTIONS... - TYPE SOURCE OPTIONS */
static void on_mount(char *line, void *context)
{
    struct search *search = context;
    const char *tail = strstr(line, search->controller[0] ? " - cgroup " : " - cgroup2 ");
    if (!tail || (search->controller[0] && !list_has(strrchr(tail, ' ') + 1, search->controller)))
        return;
    const char *fields[5];
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++)
        fields[i] = line ? strsep(&line, " ") : "";
    struct hierarchy mounted = search->found;
    const char *root = strcmp(fields[3], "/") == 0 ? "" : fields[3];
    if (!unescape(mounted.root, sizeof mounted.root, root) ||
        !unescape(mounted.mount, sizeof mounted.mount, fields[4]) ||
        !is_at_or_below(mounted.mount, search->below))
        return;
    top_recognise(&mounted);
    if (shows_more(&mounted, &search->found))
        search->found = mounted;
}

/* NUMBER:CONTROLLERS:PATH */
static void on_membership(char *line, void *context)
{
    struct loading *loading = context;
    struct search search = {.below = loading->below,
                            .found.number = (int)strtol(strsep(&line, ":"), NULL, 10)};
    char *controllers = strsep(&line, ":");
    if (!line)
        return;
    if (list_has(controllers, "perf_event"))
        loading->perf_number = search.found.number;
    struct hierarchies *all = loading->all;
    if (hierarchies_find(all, search.found.number) >= 0 || all->count == MAX_HIERARCHIES)
        return;
    search.controller = strsep(&controllers, ",");
    lines_read(loading->mountinfo, on_mount, &search);
    if (search.found.mount[0])
        all->list[all->count++] = search.found;
}

void hierarchies_load(struct hierarchies *all, const char *proc_self, const char *below)
{
    struct loading loading = {.all = all, .below = below};
    char memberships[PATH_MAX];
    snprintf(memberships, sizeof memberships, "%s/cgroup", proc_self);
    snprintf(loading.mountinfo, sizeof loading.mountinfo, "%s/mountinfo", proc_self);
    lines_read(memberships, on_membership, &loading);
    all->of_perf = hierarchies_find(all, loading.perf_number);
}

int hierarchies_find(const struct hierarchies *all, int number)
{
    for (int i = 0; i < all->count; i++)
        if (all->list[i].number == number)
            return i;
    return -1;
}

const char *hierarchy_locate(const struct hierarchy *hierarchy, const char *path)
{
    if (!text_starts_with(path, hierarchy->root))
        return NULL;
    const char *rest = path + strlen(hierarchy->root);
    if (!rest[0])
        return "/";
    return rest[0] == '/' ? rest : NULL;
}

int hierarchies_check(const struct hierarchies *all, struct error *err)
{
    bool are_whole = all->count > 0;
    for (int i = 0; i < all->count; i++)
        are_whole &= all->list[i].is_whole;
    if (are_whole || cgroup_namespace_is_the_nodes())
        return 0;
    return error_set(err, -EXDEV,
                     "the agent has a cgroup namespace of its own, and sees only a part of the "
                     "node's cgroups; mount the node's /sys/fs/cgroup, and name it in `cgroupfs`");
}

struct walk {
    char path[PATH_MAX];
    size_t mount_length;
    size_t folders_left;
    cgroup_visit_fn *visit;
    void *context;
};

// NOLINTNEXTLINE(misc-no-recursion): MAX_DEPTH bounds it
static void walk_down(struct walk *walk, int depth)
{
    struct stat info;
    if (walk->folders_left == 0 || stat(walk->path, &info) < 0)
        return;
    walk->folders_left--;
    const char *below = walk->path + walk->mount_length;
    walk->visit(below[0] ? below : "/", info.st_ino, walk->context);
    /* A folder's links count its subfolders, which spares listing the many that have none. */
    size_t length = strlen(walk->path);
    bool goes_on = info.st_nlink != 2 && depth < MAX_DEPTH && length + 2 < sizeof walk->path;
    CLEANUP(closedir) DIR *folder = goes_on ? opendir(walk->path) : NULL;
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        if (entry->d_type != DT_DIR || strcmp(entry->d_name, ".") == 0 ||
            strcmp(entry->d_name, "..") == 0)
            continue;
        walk->path[length] = '/';
        if (text_copy(walk->path + length + 1, sizeof walk->path - length - 1, entry->d_name))
            walk_down(walk, depth + 1);
        walk->path[length] = '\0';
    }
}

bool cgroup_walk(const char *mount, const char *path, cgroup_visit_fn *visit, void *context)
{
    struct walk walk = {.mount_length = strlen(mount), MAX_FOLDERS, visit, context};
    int length = snprintf(walk.path, sizeof walk.path, "%s%s", mount, path[1] ? path : "");
    if (length < (int)sizeof walk.path)
        walk_down(&walk, 0);
    return walk.folders_left > 0;
}

struct listing {
    pid_visit_fn *visit;
    void *context;
    bool has_outsiders;
};

static void on_process(char *line, void *context)
{
    struct listing *listing = context;
    pid_t pid = (pid_t)strtol(line, NULL, 10);
    if (pid > 0) /* one outside our pid namespace is listed as 0 */
        listing->visit(pid, listing->context);
    listing->has_outsiders |= pid == 0;
}

bool cgroup_list_processes(const char *mount, const char *path, pid_visit_fn *visit, void *context)
{
    struct listing listing = {visit, context, false};
    char file[PATH_MAX];
    if (snprintf(file, sizeof file, "%s%s/cgroup.procs", mount, path) < (int)sizeof file)
        lines_read(file, on_process, &listing);
    return listing.has_outsiders;
}
