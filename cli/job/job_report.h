/* One job's report, for its owner to read. */
#pragma once

#include "cli/shared/ask.h"
#include "cli/shared/show.h"

/* `answer` is to a `job` request. `is_ending` words it for a job whose script has just finished. */
void job_report_show(const struct answer *answer, const struct view *view, bool is_ending,
                     struct buffer *out);
