/* Text files as editors and spreadsheets save them. */
#pragma once

#include <stdbool.h>

#include "base/buffer.h"

/* Whether these first bytes of a file rule out text. */
bool plain_text_is_binary(const struct buffer *start);

/*
 * Rewrites a file's content with no byte-order mark, UTF-8 in place of UTF-16, and \n for every
 * line end. Returns 0, -ENOMEM, or -EILSEQ if it is not text.
 */
int plain_text_decode(struct buffer *content);
