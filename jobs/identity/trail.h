/* A cgroup's path as a row of folders, and who could have made each of them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* A job's own folder is looked for this far. What lies below it may go on at any length. */
enum {
    TRAIL_MAX_FOLDERS = 32,
    TRAIL_MAX_BYTES = 1024,
};

/* It points into itself, and so is not to be copied. */
struct trail {
    const char *mount;
    const char *path;
    int count;
    const char *names[TRAIL_MAX_FOLDERS];
    size_t ends[TRAIL_MAX_FOLDERS]; /* where each name ends in `path` */
    char text[TRAIL_MAX_BYTES + 1];
};

void trail_init(struct trail *trail, const char *mount, const char *path);

/* The empty string for a depth at which there is no folder. */
const char *trail_name(const struct trail *trail, int depth);

enum custody_kind {
    CUSTODY_ROOT,    /* nobody else could have made it */
    CUSTODY_HANDED,  /* it lies in a folder that root made and handed to one account or group */
    CUSTODY_SESSION, /* it lies in user@N.service */
    CUSTODY_ANYONE,
};

struct custody {
    enum custody_kind kind;
    int depth;    /* of the folder that was handed over */
    uid_t uid;    /* whose that is, or JOB_NO_UID if it is a group's */
    bool is_kept; /* it was handed on to nobody else further down */
};

/*
 * Who could have made the folder at `depth`, by the owners and modes of those above it. The agent's
 * own account counts as root. Folders that have been removed are judged by those that are left.
 */
struct custody trail_custody(const struct trail *trail, int depth);
