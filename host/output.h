/*
 * A file that a command writes for its user: whole, or not at all. An older file of that name stays
 * as it is until the new one is complete.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* Whether output_write() is likely to work, for asking before long work. It leaves nothing. */
int output_check(const char *path, struct error *err);

/* Whether it names a descriptor that the caller has opened, perhaps to append to a log. */
bool output_is_descriptor(const char *path);

/*
 * "-" is standard output. A symbolic link is followed, and a pipe or a device is simply written to.
 * A file that is replaced keeps its mode.
 */
int output_write(const char *path, const struct buffer *content, struct error *err);
