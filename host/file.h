/* Procfs, sysfs, the operator's files and our own. Not for users' files: these may block. */
#pragma once

#include <dirent.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cleanup.h"

DEFINE_CLEANUP(closedir, DIR *)

/* Appends a whole file to `out`. -EFBIG if it holds more than `max_bytes`. */
int file_read(const char *path, size_t max_bytes, struct buffer *out);

/*
 * A file that is read again and again. One of procfs or sysfs stays open in between, as opening it
 * costs more than reading it. Starts as {0}.
 */
struct kept_file {
    bool is_open;
    int fd;
};

/* Appends what the file holds now. The path must be the same each time. */
int kept_file_read(struct kept_file *file, const char *folder, const char *name,
                   struct buffer *out);
void kept_file_deinit(struct kept_file *file);

/* A short file's text without its trailing white space. -EFBIG if it does not fit. */
int file_read_line(char *out, size_t size, const char *path_format, ...) PRINTF_LIKE(3, 4);

/* A file that holds one decimal integer. */
int file_read_integer(int64_t *out, const char *path_format, ...) PRINTF_LIKE(2, 3);

/* The names in a folder that match a shell pattern, in version order: imc_2 before imc_10. */
struct name_list {
    char **names;
    size_t count;
};

int file_list(const char *folder, const char *pattern, struct name_list *out);
void name_list_deinit(struct name_list *list);
DEFINE_VALUE_CLEANUP(name_list_deinit, struct name_list)

/* Creates the folders that lead to `path`, open to all whatever the umask. */
int file_make_parents(const char *path);

/* Writes all of `content` at the descriptor's position. */
int file_write_all(int fd, const struct buffer *content);

enum {
    FILE_FOR_ALL = 1 << 0, /* anyone may read it, whatever the umask; else only we may */
    FILE_SYNCED = 1 << 1,  /* it is whole even after a power cut */
};

/*
 * Puts a whole new file at `path`, or leaves the old one. Unlike output_write() it follows no link.
 * The draft is always PATH.new, so that crashes do not pile them up: there can be only one writer.
 */
int file_replace(const char *path, const struct buffer *content, unsigned flags);
