#include "host/mounts.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/text.h"
#include "host/cgroups.h"
#include "host/lines.h"

/* The kernel gives its first namespaces fixed inode numbers. */
#define FIRST_CGROUP_NAMESPACE 0xEFFFFFFBU
#define FIRST_PID_NAMESPACE 0xEFFFFFFCU

static bool is_first_namespace(const char *path, ino_t inode)
{
    struct stat info;
    return stat(path, &info) < 0 || info.st_ino == inode;
}

bool cgroup_namespace_is_the_nodes(void)
{
    return is_first_namespace("/proc/self/ns/cgroup", FIRST_CGROUP_NAMESPACE);
}

int pid_namespace_check(struct error *err)
{
    if (is_first_namespace("/proc/self/ns/pid", FIRST_PID_NAMESPACE))
        return 0;
    return error_set(
        err, -EXDEV,
        "the agent has a pid namespace of its own, so what runs outside it has no "
        "user and no function names; give it the node's (hostPID: true, or --pid=host)");
}

/* The line has a pid for each namespace from that of the procfs down to ours. */
static void on_status_line(char *line, void *is_foreign)
{
    if (text_starts_with(line, "NSpid:\t"))
        *(bool *)is_foreign = strchr(line + strlen("NSpid:\t"), '\t') != NULL;
}

static int own_procfs_check(struct error *err)
{
    bool is_foreign = false;
    if (lines_read("/proc/self/status", on_status_line, &is_foreign) == 0 && !is_foreign)
        return 0;
    return error_set(err, -EXDEV,
                     "/proc is not of this pid namespace, so processes would be taken for one "
                     "another; use the node's pid namespace (hostPID: true, or --pid=host), or "
                     "mount a /proc for this one");
}

static int folder_check(const char *path, struct error *err)
{
    struct stat info;
    if (stat(path, &info) == 0 && S_ISDIR(info.st_mode))
        return 0;
    return error_set(err, -ENOTDIR, "\"%s\" is not a folder", path);
}

static int procfs_check(const char *path, struct error *err)
{
    struct statfs system;
    char stat_path[PATH_MAX];
    snprintf(stat_path, sizeof stat_path, "%s/stat", path);
    struct stat top;
    if (statfs(stat_path, &system) == 0 && system.f_type == PROC_SUPER_MAGIC &&
        stat(path, &top) == 0 && top.st_ino == 1)
        return 0;
    return error_set(err, -EINVAL, "\"%s\" is not a procfs; mount the node's /proc there", path);
}

static int cgroupfs_check(const char *path, struct error *err)
{
    struct hierarchies all = {0};
    hierarchies_load(&all, "/proc/self", path);
    if (all.count > 0)
        return 0;
    return error_set(err, -EINVAL,
                     "no cgroup hierarchy is mounted at or below \"%s\"; mount the node's "
                     "/sys/fs/cgroup there, with the mounts below it",
                     path);
}

/* The result is compared with mountinfo, which has no links. */
static int path_resolve(const char *text, char out[MOUNT_PATH_BYTES], struct error *err)
{
    char path[PATH_MAX];
    if (text[0] != '/')
        return error_set(err, -EINVAL, "must be an absolute path, not \"%.200s\"", text);
    if (!realpath(text, path))
        return error_errno(err, last_errno(), "cannot use \"%.200s\"", text);
    if (!text_copy(out, MOUNT_PATH_BYTES, path))
        return error_set(err, -ENAMETOOLONG, "must be at most %d bytes", MOUNT_PATH_BYTES - 1);
    return 0;
}

int mounts_read(cfg_t *section, struct mounts *out, struct error *err)
{
    *out = MOUNTS_USUAL;
    const struct {
        const char *key;
        char *path;
        int (*check)(const char *, struct error *);
    } keys[] = {
        {"procfs", out->procfs, procfs_check},
        {"cgroupfs", out->cgroupfs, cgroupfs_check},
        /* One config serves many nodes, and one that has not mounted it can still scan. */
        {"tracefs", out->tracefs, folder_check},
        {"pod_logs", out->pod_logs, folder_check},
    };
    int status = own_procfs_check(err);
    for (size_t i = 0; i < ARRAY_SIZE(keys) && status == 0; i++) {
        const char *text = settings_text(section, keys[i].key, NULL);
        if (text &&
            (path_resolve(text, keys[i].path, err) < 0 || keys[i].check(keys[i].path, err) < 0))
            status = settings_blame(section, keys[i].key, -EINVAL, err);
    }
    return status;
}
