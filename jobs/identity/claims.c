#include "jobs/identity/claims.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "host/environ.h"
#include "jobs/identity/ids.h"
#include "jobs/identity/job_ad.h"

enum variable {
    SLURM_ID,
    SLURM_OLD_ID,
    SLURM_NAME,
    SLURM_ARRAY,
    SLURM_INDEX,
    SLURM_SCRIPT,
    CONDOR_AD,
    PBS_ID,
    PBS_NAME,
    LSF_ID,
    LSF_INDEX,
    LSF_NAME,
    YARN_ID,
    VARIABLE_COUNT,
};

/* docs/schedulers.md lists them. */
static const char *const variable_names[VARIABLE_COUNT] = {
    [SLURM_ID] = "SLURM_JOB_ID",
    [SLURM_OLD_ID] = "SLURM_JOBID",
    [SLURM_NAME] = "SLURM_JOB_NAME",
    [SLURM_ARRAY] = "SLURM_ARRAY_JOB_ID",
    [SLURM_INDEX] = "SLURM_ARRAY_TASK_ID",
    [SLURM_SCRIPT] = "SLURM_SCRIPT_CONTEXT",
    [CONDOR_AD] = "_CONDOR_JOB_AD",
    [PBS_ID] = "PBS_JOBID",
    [PBS_NAME] = "PBS_JOBNAME",
    [LSF_ID] = "LSB_JOBID",
    [LSF_INDEX] = "LSB_JOBINDEX",
    [LSF_NAME] = "LSB_JOBNAME",
    [YARN_ID] = "CONTAINER_ID",
};

struct witness {
    const struct portrait *process;
    bool is_in_folder;
    struct environ_value values[VARIABLE_COUNT];
};

static const char *said(const struct witness *witness, enum variable variable)
{
    return witness->values[variable].text;
}

static uint64_t leading_number(const char *text)
{
    return strtoull(text, NULL, 10);
}

static bool is_positive(const char *text)
{
    return id_is_number(text) && text[0] != '0';
}

static bool slurm_read(const struct witness *witness, struct job *out)
{
    const char *id = said(witness, witness->values[SLURM_ID].is_set ? SLURM_ID : SLURM_OLD_ID);
    if (!is_positive(id) || (witness->values[SLURM_SCRIPT].is_set && !witness->is_in_folder))
        return false;
    TEXT_COPY(out->id, id);
    TEXT_COPY(out->name, said(witness, SLURM_NAME));
    const char *array = said(witness, SLURM_ARRAY);
    const char *index = said(witness, SLURM_INDEX);
    /* An array has its number before any of its tasks gets one. */
    if (is_positive(array) && id_is_number(index) && leading_number(array) <= leading_number(id)) {
        TEXT_COPY(out->alias, id);
        snprintf(out->id, sizeof out->id, "%s_%s", array, index);
    }
    return true;
}

static const char *slurm_number(const struct job *job)
{
    return strchr(job->id, '_') ? job->alias : job->id;
}

/* An array's task keeps its number as the alias even over a SLUID: Slurm's hooks ask by that. */
static bool slurm_adopt(struct job *job, const struct job *claim)
{
    if (id_is_sluid(job->id))
        id_promote(job, slurm_number(claim));
    if (strcmp(slurm_number(job), slurm_number(claim)) != 0)
        return false;
    if (id_is_number(job->id) && !id_is_number(claim->id))
        id_promote(job, claim->id);
    return true;
}

static bool htcondor_read(const struct witness *witness, struct job *out)
{
    const char *path = said(witness, CONDOR_AD);
    return path[0] == '/' && job_ad_read(witness->process, path, out);
}

static bool htcondor_adopt(struct job *job, const struct job *claim)
{
    if (strchr(job->id, '@'))
        id_promote(job, claim->id);
    return strcmp(job->id, claim->id) == 0;
}

static bool pbs_read(const struct witness *witness, struct job *out)
{
    TEXT_COPY(out->name, said(witness, PBS_NAME));
    const char *id = said(witness, PBS_ID);
    return strlen(id) < sizeof out->id && id_take_pbs(out, id);
}

/* On cgroup v2 the folder has only the job's number, and a counter. */
static bool pbs_adopt(struct job *job, const struct job *claim)
{
    bool is_bare = job->id[strspn(job->id, "0123456789.")] == '\0';
    if (is_bare && leading_number(job->id) == leading_number(claim->id))
        id_take_pbs(job, claim->id);
    return strcmp(job->id, claim->id) == 0;
}

static bool lsf_read(const struct witness *witness, struct job *out)
{
    const char *id = said(witness, LSF_ID);
    const char *index = said(witness, LSF_INDEX);
    if (!is_positive(id))
        return false;
    TEXT_COPY(out->id, id);
    TEXT_COPY(out->name, said(witness, LSF_NAME));
    if (is_positive(index)) {
        TEXT_COPY(out->alias, id);
        snprintf(out->id, sizeof out->id, "%s[%s]", id, index);
    }
    return true;
}

static bool lsf_adopt(struct job *job, const struct job *claim)
{
    if (strcmp(job->id, claim->alias) == 0)
        id_promote(job, claim->id);
    return leading_number(job->id) == leading_number(claim->id);
}

static bool yarn_read(const struct witness *witness, struct job *out)
{
    return id_take_yarn(out, said(witness, YARN_ID));
}

static bool yarn_adopt(struct job *job, const struct job *claim)
{
    return strcmp(job->id, claim->id) == 0;
}

/* HTCondor and YARN come last, as they are the ones that run inside the others' jobs. */
static const struct claimant {
    const char *scheduler;
    bool (*read)(const struct witness *witness, struct job *out);
    bool (*adopt)(struct job *job, const struct job *claim);
} all[] = {
    {"slurm", slurm_read, slurm_adopt}, {"pbs", pbs_read, pbs_adopt},
    {"lsf", lsf_read, lsf_adopt},       {"htcondor", htcondor_read, htcondor_adopt},
    {"yarn", yarn_read, yarn_adopt},
};

claimants claimants_included(const struct layouts *layouts)
{
    claimants set = 0;
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        set |= (claimants)layouts_include(layouts, all[i].scheduler) << i;
    return set;
}

claimants claimants_named(const char *scheduler)
{
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (strcmp(all[i].scheduler, scheduler) == 0)
            return 1U << i;
    return 0;
}

bool claim_read(const struct portrait *process, claimants wanted, bool is_in_folder,
                struct job *out)
{
    struct witness witness = {.process = process, .is_in_folder = is_in_folder};
    if (environ_read(process->pid, variable_names, VARIABLE_COUNT, witness.values) < 0)
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
        struct job claim = {.uid = JOB_NO_UID};
        if (!(wanted >> i & 1) || !all[i].read(&witness, &claim))
            continue;
        TEXT_COPY(claim.scheduler, all[i].scheduler);
        text_make_printable(claim.name);
        *out = claim;
        return true;
    }
    return false;
}

bool claim_adopt(struct job *job, const struct job *claim)
{
    for (size_t i = 0; i < ARRAY_SIZE(all); i++)
        if (strcmp(all[i].scheduler, claim->scheduler) == 0)
            return all[i].adopt(job, claim);
    return false;
}
