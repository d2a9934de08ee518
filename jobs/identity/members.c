#include "jobs/identity/members.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>

#include "host/file.h"
#include "host/lines.h"

enum {
    MAX_DEPTH = 6,
    MAX_FOLDERS = 512,
    MAX_TRIES = 2 * MEMBERS_MAX,
};

struct walk {
    struct members *members;
    struct portrait hinted; /* its pid is 0 once there is nothing to look for */
    int folders;
    int tries;
    char path[PATH_MAX];
};

static bool is_full(const struct walk *walk)
{
    return walk->members->count >= MEMBERS_MAX || walk->tries >= MAX_TRIES;
}

static bool is_over(const struct walk *walk)
{
    return walk->folders >= MAX_FOLDERS || (is_full(walk) && walk->hinted.pid == 0);
}

// NOLINTNEXTLINE(readability-non-const-parameter): a line_visit_fn
static void member_note(char *line, void *context)
{
    struct walk *walk = context;
    struct members *members = walk->members;
    pid_t pid = (pid_t)strtol(line, NULL, 10);
    if (pid > 0 && pid == walk->hinted.pid) {
        members->items[members->count++] = walk->hinted;
        walk->hinted.pid = 0;
    } else if (!is_full(walk)) {
        walk->tries++;
        members->count += portrait_read(pid, &members->items[members->count]) == 0;
    }
}

/* Puts a name after the first `length` bytes of the path. */
static bool path_extend(struct walk *walk, size_t length, const char *name)
{
    size_t room = sizeof walk->path - length;
    return (size_t)snprintf(walk->path + length, room, "/%s", name) < room;
}

// NOLINTNEXTLINE(misc-no-recursion): at most MAX_DEPTH deep
static void folder_walk(struct walk *walk, int depth)
{
    size_t length = strlen(walk->path);
    walk->folders++;
    if (path_extend(walk, length, "cgroup.procs"))
        lines_read(walk->path, member_note, walk);
    walk->path[length] = '\0';
    CLEANUP(closedir) DIR *folder = depth < MAX_DEPTH ? opendir(walk->path) : NULL;
    for (const struct dirent *entry; folder && !is_over(walk) && (entry = readdir(folder));) {
        bool is_child = entry->d_type == DT_DIR && strcmp(entry->d_name, ".") != 0 &&
                        strcmp(entry->d_name, "..") != 0;
        if (is_child && path_extend(walk, length, entry->d_name))
            folder_walk(walk, depth + 1);
    }
}

static int compare_starts(const void *left_item, const void *right_item)
{
    const struct portrait *left = left_item;
    const struct portrait *right = right_item;
    if (left->start_ticks != right->start_ticks)
        return left->start_ticks < right->start_ticks ? -1 : 1;
    return left->pid - right->pid;
}

void members_read(const char *folder, pid_t hint, struct members *out)
{
    out->count = 0;
    out->hinted = NULL;
    struct walk walk = {.members = out};
    if (hint > 0 && portrait_read(hint, &walk.hinted) < 0)
        walk.hinted.pid = 0;
    if (snprintf(walk.path, sizeof walk.path, "%s", folder) < PATH_MAX)
        folder_walk(&walk, 0);
    qsort(out->items, out->count, sizeof *out->items, compare_starts);
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].pid == hint)
            out->hinted = &out->items[i];
}
