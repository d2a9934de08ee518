/* HTCondor's job ad: a file in the job's scratch folder, which its user can replace. */
#pragma once

#include "host/portrait.h"
#include "model/job.h"

/* Sets the id to CLUSTER.PROC, and the name if there is one. `path` is as the process sees it. */
bool job_ad_read(const struct portrait *process, const char *path, struct job *out);
