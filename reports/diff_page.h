/* The page of `perfgauge diff`, made of the report's parts. Any thread may call this. */
#pragma once

#include "model/json.h"

/*
 * Appends the whole page. `summary` is the object of `diff --json`, with all its functions.
 * The profiles are those that it was worked out from; NULL is one with no samples. Their stacks
 * pair up by the names of functions and binaries, so a file that was renamed must have one name in
 * both. No text in any of them can become markup.
 */
int diff_page_write(const json_t *summary, const struct profile *before,
                    const struct profile *after, struct buffer *out, struct error *err);
