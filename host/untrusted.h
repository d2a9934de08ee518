/*
 * Opening and reading files that users control. No FIFO, device or kernel interface is ever opened,
 * and nothing is mapped, so a file that shrinks is a short read. A hung file system still blocks.
 */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"

/* A read-only descriptor of a regular file, or a negative errno. */
int untrusted_open(const char *path);

/* The same for a path as the thread `tid` sees it, in its own root and mount namespace. */
int untrusted_open_as(pid_t tid, const char *path);

/* The same, but not if the path ends in a symbolic link. A `tid` of 0 stands for us. */
int untrusted_open_no_link(pid_t tid, const char *path);

/* An O_PATH descriptor of a folder that a user may own. Its path must have no link. */
int untrusted_open_folder(const char *dir, struct error *err);

/* Reads exactly `size` bytes. -ENODATA if the file ends first. */
int untrusted_read(int fd, uint64_t offset, void *out, size_t size);
