/*
 * The report: one HTML page that holds its styles, scripts and data, and may load nothing else. Its
 * sources are in reports/page/, and docs/reports.md describes the data. Any thread may call these.
 */
#pragma once

#include "model/json.h"

/* A new object with what every page has, or NULL. Its zone is as at `start`, or now if that is 0.
 */
json_t *page_data_create(int64_t start);

/* A new object with the profile in columns, as the page reads it, or NULL. */
json_t *page_profile_to_json(const struct profile *profile);

/* The same for two that share their frames. The run is 0 before and 1 after. Either may be NULL. */
json_t *page_sides_to_json(const struct profile *before, const struct profile *after);

/* Appends the whole page. No text in `data` can become markup. */
int page_write(const json_t *data, struct buffer *out);
