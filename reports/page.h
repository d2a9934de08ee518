/*
 * The report: one HTML page that holds its styles, scripts and data, and may load nothing else. Its
 * sources are in reports/page/, and docs/reports.md describes the data. Any thread may call these.
 */
#pragma once

#include "model/json.h"

/* A new object with the profile in columns, as the page reads it, or NULL. */
json_t *page_profile_to_json(const struct profile *profile);

/* Appends the whole page. No text in `data` can become markup. */
int page_write(const json_t *data, struct buffer *out);
