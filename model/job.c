#include "model/job.h"

#include "base/text.h"

struct job job_stand_in(uint64_t run)
{
    struct job job = {.run = run, .uid = JOB_NO_UID};
    TEXT_COPY(job.id, run == RUN_SYSTEM ? "[system]" : "[unattributed]");
    return job;
}
