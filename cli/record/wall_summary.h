/* What the summary of a wall-clock recording has beyond any other's. */
#pragma once

#include "cli/record/take.h"
#include "model/json.h"

/* Adds the fields that docs/recording.md has for it. */
int wall_summary_add(json_t *summary, const struct recording *recording, const struct order *order,
                     struct wall_counts counts);

/* Nothing for a summary without those fields. */
void wall_summary_show(const json_t *summary, int indent, int columns, struct buffer *out);
