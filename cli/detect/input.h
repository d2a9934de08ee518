/* The text of the file that a user names. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `path` may be a pipe, or "-" for standard input. Messages leave the name to the caller. */
int input_read(const char *path, struct buffer *out, struct error *err);
