#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "host/environ.h"
#include "jobs/identity/inquest.h"
#include "tests/unit/jobs/inquirer_support.h"
#include "tests/unit/jobs/layouts_support.h"
#include "tests/unit/unit.h"

static const struct {
    const char *variables[5];
    const char *scheduler;
    const char *expected;
} claims[] = {
    {{"SLURM_JOB_ID=5", "SLURM_JOB_ID=6", "SLURM_JOB_NAME=md", "SLURM_JOB_UID=1"},
     "slurm",
     "5||md"},
    {{"SLURM_JOBID=5"}, "slurm", "5||solver"},
    {{"SLURM_JOB_ID=5", "SLURM_ARRAY_JOB_ID=4", "SLURM_ARRAY_TASK_ID=1"}, "slurm", "4_1|5|solver"},
    {{"PBS_JOBCOOKIE=secret", "PBS_JOBID=7[1].head", "PBS_JOBNAME=\xff"},
     "pbs",
     "7[1].head|7[1]|?"},
    {{"LSB_JOBID=8", "LSB_JOBINDEX=2", "LSB_JOBNAME=md[2]"}, "lsf", "8[2]|8|md[2]"},
    {{"CONTAINER_ID=container_e1_2_3_4_5"}, "yarn", "container_e1_2_3_4_5|application_2_3|solver"},
    {{"PBS_JOBID=x", "PBS_JOBNAME=other", "LSB_JOBID=8"}, "lsf", "8||solver"},
};

TEST_LOOP(an_environment_names_a_job, ARRAY_SIZE(claims))
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    pid_t pid = actor_start((struct actor){.variables = claims[_i].variables, .uid = some_user()});
    desk_ask_process(desk, pid);
    desk_await(desk, 1);
    const struct inquiry_finding *found = &desk->last;
    assert_job(&found->job, claims[_i].expected);
    ck_assert_str_eq(found->job.scheduler, claims[_i].scheduler);
    ck_assert(found->kind == INQUIRY_PROCESS && found->pid == pid && found->time_ns == 1000 + pid);
    ck_assert(found->job.is_by_environment && found->job.uid == some_user() && found->job.user[0]);
    ck_assert(found->job.start > 0 && found->is_complete);
}

static enum inquest_outcome outcome_for(pid_t pid)
{
    CLEANUP(layouts_destroy)
    struct layouts *layouts = layouts_of("schedulers = {slurm, pbs, yarn}");
    struct hazards hazards = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct inquest inquest = {.hazards = &hazards, .included = claimants_included(layouts)};
    struct inquiry inquiry = {.kind = INQUIRY_PROCESS, .pid = pid};
    struct inquiry_finding found;
    enum inquest_outcome outcome;
    do
        outcome = inquest_hold(&inquest, &inquiry, true, &found);
    while (outcome == INQUEST_TOO_EARLY);
    return outcome;
}

TEST(other_environments_name_none)
{
    const char *const variables[][3] = {
        {NULL},
        {"SLURM_JOB_ID=5", "SLURM_SCRIPT_CONTEXT=epilog_slurmd"},
        {"SLURM_JOB_ID="},
        {"SLURM_JOB_ID=0"},
        {"SLURM_JOB_ID=5 "},
        {"SLURM_JOB_ID=123456789012345678901"},
        {"MY_SLURM_JOB_ID=5", "SLURM_JOB_IDS=5"},
        {"X=SLURM_JOB_ID=5", "SLURM_JOB_ID"},
        {"PBS_JOBID=7.head\n"},
        {"CONTAINER_ID=ubuntu"},
        {"LSB_JOBID=8"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(variables); i++) {
        pid_t pid = actor_start((struct actor){.variables = variables[i]});
        ck_assert_msg(outcome_for(pid) == INQUEST_NOTHING, "case %zu", i);
    }
}

TEST(a_process_that_has_ended_is_not_waited_for)
{
    pid_t pid = actor_start((struct actor){.variables = VARIABLES("SLURM_JOB_ID=5")});
    ck_assert_int_eq(outcome_for(pid), INQUEST_FOUND);
    ck_assert_int_eq(kill(pid, SIGKILL), 0);
    ck_assert_int_eq(waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT), 0);
    ck_assert_int_eq(outcome_for(pid), INQUEST_NOTHING);
    actor_end(pid);
    ck_assert_int_eq(outcome_for(pid), INQUEST_NOTHING);
}

TEST(a_question_right_after_exec_is_answered)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    for (size_t i = 1; i <= 50; i++) {
        pid_t pid = actor_start((struct actor){.variables = VARIABLES("SLURM_JOB_ID=5")});
        desk_ask_process(desk, pid);
        desk_await(desk, i);
        assert_job(&desk->last.job, "5||solver");
        actor_end(pid);
    }
}

TEST(a_variable_is_found_wherever_it_lies_and_is_cut_to_size)
{
    const char *const names[] = {"WANTED", "LONG", "ABSENT"};
    for (int padding = 8165; padding <= 8195; padding++) {
        CLEANUP(buffer_deinit) struct buffer filler = {0};
        buffer_printf(&filler, "LONG=%0*d", padding, 0);
        pid_t pid = actor_start((struct actor){.variables = VARIABLES(filler.data, "WANTED=yes")});
        ck_assert_int_eq(outcome_for(pid), INQUEST_NOTHING);
        struct environ_value values[ARRAY_SIZE(names)];
        ck_assert_int_eq(environ_read(pid, names, ARRAY_SIZE(names), values), 0);
        ck_assert_str_eq(values[0].text, "yes");
        ck_assert_uint_eq(strlen(values[1].text), ENVIRON_MAX_VALUE);
        ck_assert(!values[2].is_set);
        actor_end(pid);
    }
}
