/*
 * This host's files in a spool's folder: their names, how they are written, and the caps.
 *
 * Calls block on the disk. One thread at a time. The folder is open only during a call, so it can
 * be unmounted. It is listed at first, when it is another one, and once a day; in between, the list
 * here is kept up to date.
 */
#pragma once

#include <sys/types.h>

#include "base/cleanup.h"
#include "reports/spool_options.h"

enum {
    SPOOL_MAX_FILES = 100000,
};

struct spooled {
    int64_t start; /* epoch seconds */
    int64_t serial;
    int64_t bytes;
    enum export_format format;
    bool is_wall;
};

struct spool_folder {
    struct spool_options options;
    char host[65];
    struct spooled *files; /* in the order of writing; none if there is no cap */
    size_t count;
    int64_t bytes;
    int64_t last_serial;
    dev_t device; /* of the folder that was listed */
    ino_t inode;
    int64_t listed_ns; /* monotonic; 0 if it has to be listed */
};

void spool_folder_init(struct spool_folder *folder, const struct spool_options *options,
                       const char *host);
void spool_folder_deinit(struct spool_folder *folder);
DEFINE_VALUE_CLEANUP(spool_folder_deinit, struct spool_folder)

/*
 * Applies the caps as of the epoch second `start`, and then adds a file for the window that began
 * then, unless `content` is empty. If it fails there is no such file.
 */
int spool_folder_add(struct spool_folder *folder, int64_t start, const struct buffer *content,
                     struct error *err);

/* The same for the window's wall-clock profile, whose name says so. */
int spool_folder_add_wall(struct spool_folder *folder, int64_t start, const struct buffer *content,
                          struct error *err);
