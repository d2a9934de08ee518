/* The answer to a `series` request, for people and for spreadsheets. */
#pragma once

#include "model/json.h"

/*
 * A heading, a chart and a summary. A count is drawn per second, so that points of any length
 * compare. `job` is the id that was asked for, or NULL.
 */
void series_show(const json_t *series, const char *job, int columns, bool has_unicode,
                 struct buffer *out);

/* A line of titles and one for each step. A step with no value has an empty one. */
void series_write_csv(const json_t *series, struct buffer *out);
