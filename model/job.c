#include "model/job.h"

#include <string.h>

#include "base/text.h"

struct job job_stand_in(uint64_t run)
{
    struct job job = {.run = run, .uid = JOB_NO_UID};
    TEXT_COPY(job.id, run == RUN_SYSTEM ? "[system]" : "[unattributed]");
    return job;
}

bool job_is_container(const struct job *job)
{
    return strcmp(job->scheduler, JOB_SCHEDULER_YARN) == 0 && job->alias[0];
}

bool job_is_of_same_application(const struct job *left, const struct job *right)
{
    return job_is_container(left) && job_is_container(right) &&
           strcmp(left->alias, right->alias) == 0 && job_claimant(left) == job_claimant(right);
}

static bool is_spelled(const char *text, const struct job *job, const char *id)
{
    size_t length = strlen(job->scheduler);
    bool has_scheduler = text_starts_with(text, job->scheduler) && text[length] == ':';
    return id[0] &&
           (strcmp(text, id) == 0 || (has_scheduler && strcmp(text + length + 1, id) == 0));
}

enum job_call job_called(const struct job *job, const char *text)
{
    if (is_spelled(text, job, job->id))
        return JOB_CALL_ID;
    return is_spelled(text, job, job->alias) ? JOB_CALL_ALIAS : JOB_CALL_NONE;
}
