/* The result of `diff`: the object of --json, and the same for people. docs/diff.md has its fields.
 */
#pragma once

#include "cli/diff/terms.h"

/* With at most `limit` functions; those with a verdict are the last to be left out. NULL without
 * memory. */
json_t *diff_summary(const struct terms *terms, const struct comparison *comparison, size_t limit);

/* Sentences on what the figures can and cannot tell. */
json_t *diff_notes(const struct terms *terms, const struct comparison *comparison);

void diff_show(const json_t *summary, int columns, struct buffer *out);

/* Each stack with two counts, as flamegraph.pl takes them for a differential graph. */
int diff_fold(const struct terms *terms, const struct comparison *comparison, struct buffer *out);
