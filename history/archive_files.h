/*
 * History's files as the file system has them: the lock, the store's file and its journal, and
 * damaged ones that were set aside. `path` is always that of the store's file. Calls block.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

enum {
    FILES_MAX_SET_ASIDE = 3
};

/* What a name led to at one time. An inode of 0 stands for nothing. */
struct file_seen {
    dev_t device;
    ino_t inode;
    int64_t bytes;
    int64_t written_ns; /* on the wall clock */
};

struct files_seen {
    struct file_seen lock, store, journals[2];
};

struct files_seen files_look(const char *path);
bool file_is_same(struct file_seen left, struct file_seen right);

/* Of the store's file and its journal together. */
int64_t files_bytes(const struct files_seen *seen);

/* Takes in our own writes, but not that a file was removed or replaced meanwhile. */
void files_refresh(const char *path, struct files_seen *seen);

/* Whether a file has been removed, replaced or cut short since, or the store's file written to. */
bool files_were_touched(const struct files_seen *then, const struct files_seen *now);

/* SQLite maps the journal's index, and would get SIGBUS if that were left cut short. */
void files_mend_index(const char *path, const struct files_seen *then);

/*
 * Makes the folder, and returns a descriptor that holds the lock. -EWOULDBLOCK if another does, and
 * -EKEYREJECTED if root cannot trust the folder, which may have hung when the config was checked.
 */
int files_lock(const char *path, struct error *err);

/*
 * Removes what is left of the journal of a file that has been replaced, which would otherwise be
 * played into the new one.
 */
void files_remove_orphans(const char *path, const struct files_seen *then);

/*
 * Renames the file and its journal, and writes the new path into `note`. -EMLINK if as many as
 * FILES_MAX_SET_ASIDE are there already.
 */
int files_set_aside(const char *path, struct error *note);
