/* Jobs side by side, from the answers of history. */
#pragma once

#include "model/json.h"

/* `jobs` is a list of the socket's jobs. Starts are written as seen from `now`. */
void job_table_show(const json_t *jobs, bool is_agent_down, int64_t now, int columns,
                    struct buffer *out);

/* A span by job: rows for jobs and for the rest, which add up to a last row for the node. */
void job_table_show_shares(const json_t *span, const struct catalogue *catalogue, int columns,
                           struct buffer *out);

/* The seconds that a job has lived, watched or not. */
double job_elapsed_seconds(const json_t *job);
