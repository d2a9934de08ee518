/*
 * One run of a job: who it is, not what it used. A plain value, whose texts are printable. An id
 * that is used again is another run.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* All work belongs to a run. These two are no jobs. */
#define RUN_UNATTRIBUTED UINT64_C(0) /* it is not known whose it was */
#define RUN_SYSTEM UINT64_C(1)       /* it is known to be no job's */
#define RUN_FIRST_JOB UINT64_C(2)

#define JOB_NO_UID ((uid_t)-1)
#define JOB_SCHEDULER_YARN "yarn"

struct job {
    uint64_t run;  /* random and below 2^53, so that JSON carries it; it lasts through restarts */
    uint64_t mark; /* what a restarted agent knows the run by; also below 2^53 */
    char scheduler[32];
    char id[128];
    char alias[80]; /* another id that finds it, such as 5 for the array task 4_1; or empty */
    char name[128];
    char user[64]; /* the uid's name or number; empty if the uid is not known */
    uid_t uid;     /* who may see it. Never from anything that the job could have written. */
    bool is_by_environment; /* it has no cgroup, so its processes' own word was taken */
    double start;           /* epoch seconds */
    double end;             /* 0 while it runs */
};

static inline bool run_is_job(uint64_t run)
{
    return run >= RUN_FIRST_JOB;
}

/* What stands for RUN_SYSTEM or RUN_UNATTRIBUTED in a list of jobs: "[system]" and so on. */
struct job job_stand_in(uint64_t run);

static inline const char *job_found_by(const struct job *job)
{
    return job->is_by_environment ? "environment" : "cgroup";
}

/* Its alias is then its application, which it shares with others. */
bool job_is_container(const struct job *job);

/*
 * Containers are of one application if they agree in their alias and in this, which is 0 for those
 * with a cgroup. Any user can claim an application in an environment, and must not add to
 * another's.
 */
static inline int64_t job_claimant(const struct job *job)
{
    return job->is_by_environment ? job->uid + INT64_C(1) : 0;
}

bool job_is_of_same_application(const struct job *left, const struct job *right);

/* What a text calls a job, with or without "SCHEDULER:" before it. The best is last. */
enum job_call {
    JOB_CALL_NONE,
    JOB_CALL_ALIAS,
    JOB_CALL_ID,
};

enum job_call job_called(const struct job *job, const char *text);

static inline bool job_is_called_as_application(const struct job *job, const char *text)
{
    return job_is_container(job) && job_called(job, text) == JOB_CALL_ALIAS;
}
