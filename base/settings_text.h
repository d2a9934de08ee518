/*
 * Prepares a file for libconfuse 3.3, which miscounts lines after a comment, refuses a comment
 * inside a list, and accepts a file that ends inside a section or a string.
 */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

/* `out` gets UTF-8 with the same lines, no comments and balanced quotes and braces. */
int settings_text_clean(const char *path, const struct buffer *content, struct buffer *out,
                        struct error *err);
