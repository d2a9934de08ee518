#include <pwd.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/clock.h"
#include "jobs/identity/inquest.h"
#include "jobs/identity/members.h"
#include "tests/unit/jobs/inquirer_support.h"
#include "tests/unit/unit.h"

#define CID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "6d06282c-0377-4527-9a0f-9968bc9c4102"
#define JOB "/slurmstepd.scope/job_5"
#define SLUID "sEKNKTV3WPV500"
#define BY_SLUID "/slurmstepd.scope/" SLUID
#define TASK "/step_0/user/task_0"

static bool can_be_two_users(void)
{
    if (geteuid() != 0)
        fputs("skipped: it takes root to start processes as two users\n", stderr);
    return geteuid() == 0;
}

/* Adds a process of some user to the job at `path`, and asks. */
static struct inquiry_finding ask_with(struct desk *desk, const char *path, const struct job *known,
                                       struct actor actor)
{
    actor.folder = path;
    actor.uid = some_user();
    return desk_ask_folder(desk, path, known, actor_start(actor));
}

static const struct {
    const char *path;
    const char *variables[5];
    const char *expected;
    bool is_complete;
} cases[] = {
    {JOB TASK, {"SLURM_JOB_ID=5", "SLURM_JOB_NAME=a\033b", "SLURM_JOB_UID=1"}, "5||a?b", true},
    {JOB,
     {"SLURM_JOB_ID=5", "SLURM_ARRAY_JOB_ID=4", "SLURM_ARRAY_TASK_ID=0"},
     "4_0|5|solver",
     true},
    {JOB, {"SLURM_JOB_ID=5", "SLURM_ARRAY_JOB_ID=6", "SLURM_ARRAY_TASK_ID=1"}, "5||solver", true},
    {JOB, {"SLURM_JOB_ID=5", "SLURM_ARRAY_JOB_ID=4", "SLURM_ARRAY_TASK_ID=1;"}, "5||solver", true},
    {JOB,
     {"SLURM_JOB_ID=6", "SLURM_ARRAY_JOB_ID=4", "SLURM_ARRAY_TASK_ID=1", "SLURM_JOB_NAME=other"},
     "5||solver",
     false},
    {JOB, {"PBS_JOBID=5", "PBS_JOBNAME=other"}, "5||solver", false},
    {BY_SLUID, {"SLURM_JOB_ID=9"}, "9|" SLUID "|solver", true},
    {BY_SLUID, {"SLURM_JOB_ID=9x"}, SLUID "||solver", false},
    {BY_SLUID,
     {"SLURM_JOB_ID=9", "SLURM_ARRAY_JOB_ID=8", "SLURM_ARRAY_TASK_ID=2"},
     "8_2|9|solver",
     true},
    {"/torque/7.head", {"PBS_JOBID=7.head", "PBS_JOBNAME=md"}, "7.head|7|md", true},
    {"/torque/7.head", {"PBS_JOBID=7.tail", "PBS_JOBNAME=md"}, "7.head|7|solver", false},
    {"/pbs_jobs.service/jobs/7.3", {"PBS_JOBID=7[2].head"}, "7[2].head|7[2]|solver", true},
    {"/lsf/c/job.8.1.2", {"LSB_JOBID=8", "LSB_JOBINDEX=0", "LSB_JOBNAME=md"}, "8||md", true},
    {"/lsf/c/job.8.1.2", {"LSB_JOBID=8", "LSB_JOBINDEX=3"}, "8[3]|8|solver", true},
    {"/lsf/c/job.8.1.2", {"LSB_JOBID=9", "LSB_JOBINDEX=3"}, "8||solver", false},
    {"/hadoop-yarn/container_1_2_3_4", {0}, "container_1_2_3_4|application_1_2|solver", true},
    {"/kubepods/pod" POD "/" CID, {"HOSTNAME=web-0"}, POD "||web-0", true},
    {"/docker/" CID, {"SLURM_JOB_ID=5", "SLURM_JOB_NAME=x"}, "0123456789ab|" CID "|solver", true},
    {"/system.slice/web.service", {0}, "web.service|web|web", true},
    {"/batch/b1", {0}, "b1||solver", true},
    {"/batch/b1", {"PBS_JOBID=7", "PBS_JOBNAME=md"}, "b1||md", true},
};

TEST_LOOP(a_folder_s_processes_tell_its_id_name_user_and_start, ARRAY_SIZE(cases))
{
    CLEANUP(desk_close) struct desk *desk = desk_open("rule batch { cgroup = '/batch/([^/]+)' }");
    double before = (double)clock_wall_ns() / 1e9;
    struct inquiry_finding found =
        ask_with(desk, cases[_i].path, NULL, (struct actor){.variables = cases[_i].variables});
    ck_assert(found.job.start > before - 0.5 && found.job.start <= (double)clock_wall_ns() / 1e9);
    for (int round = 0; round < 2; round++) {
        assert_job(&found.job, cases[_i].expected);
        ck_assert_int_eq(found.is_complete, cases[_i].is_complete);
        ck_assert_uint_eq(found.job.uid, some_user());
        ck_assert_str_eq(found.job.user, getpwuid(some_user())->pw_name);
        ck_assert(!found.job.is_by_environment);
        found = desk_ask_folder(desk, cases[_i].path, &found.job, 0);
    }
}

TEST(a_hint_from_outside_the_folder_counts_for_nothing)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    pid_t stranger = actor_start((struct actor){.variables = VARIABLES("SLURM_JOB_ID=5")});
    struct inquiry_finding found = desk_ask_folder(desk, JOB, NULL, stranger);
    assert_job(&found.job, "5||");
    ck_assert(found.job.uid == JOB_NO_UID && !found.job.user[0]);
    ck_assert(found.job.start == 0 && !found.is_complete && found.pid == stranger);
}

TEST(a_hint_is_found_among_any_number_of_processes)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    for (int i = 0; i < MEMBERS_MAX + 5; i++)
        actor_list(JOB, getpid());
    struct actor actor = {.variables = VARIABLES("SLURM_JOB_ID=5", "SLURM_JOB_NAME=late")};
    struct inquiry_finding found = ask_with(desk, JOB TASK, NULL, actor);
    assert_job(&found.job, "5||late");
}

TEST(the_path_s_uid_stands)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    struct inquiry_finding found = ask_with(desk, "/slurm/uid_0/job_5", NULL, (struct actor){0});
    ck_assert_str_eq(found.job.user, "root");
    found = ask_with(desk, "/slurm/uid_3999999999/job_5", NULL, (struct actor){0});
    ck_assert_str_eq(found.job.user, "3999999999");
    found = ask_with(desk, "/user@77.service/libpod-" CID, NULL, (struct actor){0});
    ck_assert_uint_eq(found.job.uid, 77);
}

TEST(a_shell_names_a_job_only_until_it_starts_something)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    struct inquiry_finding found =
        ask_with(desk, "/docker/" CID, NULL, (struct actor){.command = "bash"});
    ck_assert_str_eq(found.job.name, "bash");
    ck_assert(!found.is_complete);
    found = ask_with(desk, "/docker/" CID, &found.job, (struct actor){.command = "a) b\n"});
    ck_assert_str_eq(found.job.name, "a) b?");
    ck_assert(found.is_complete);
}

TEST(root_owns_a_batch_job_only_until_a_user_comes)
{
    if (!can_be_two_users())
        return;
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    pid_t prolog = actor_start((struct actor){.folder = JOB, .command = "prolog"});
    struct inquiry_finding found = desk_ask_folder(desk, JOB, NULL, prolog);
    ck_assert(found.job.uid == 0 && !found.is_complete);
    found = ask_with(desk, JOB TASK, &found.job, (struct actor){0});
    assert_job(&found.job, "5||solver");
    pid_t other = actor_start((struct actor){.folder = JOB, .uid = 1});
    ck_assert_uint_eq(desk_ask_folder(desk, JOB, NULL, other).job.uid, some_user());
}

TEST(root_s_service_never_becomes_a_user_s)
{
    if (!can_be_two_users())
        return;
    const char *path = "/system.slice/sshd.service";
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    pid_t first = actor_start((struct actor){.folder = path});
    struct inquiry_finding found = ask_with(desk, path, NULL, (struct actor){0});
    ck_assert_str_eq(found.job.user, "root");
    actor_end(first);
    found.job.start -= 10;
    ck_assert_uint_eq(desk_ask_folder(desk, path, &found.job, 0).job.uid, 0);
}

TEST(only_root_s_slurmstepd_tells_a_sluid_s_number)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    struct actor stepd = {.command = "slurmstepd", .title = "slurmstepd: [41.batch]"};
    ck_assert_str_eq(ask_with(desk, BY_SLUID TASK, NULL, stepd).job.id, SLUID);
    if (!can_be_two_users())
        return;
    stepd.title = "slurmstepd: [42.extern stepmgr]";
    stepd.folder = BY_SLUID "/step_extern/slurm";
    desk_ask_folder(desk, BY_SLUID, NULL, actor_start(stepd));
    struct actor liar = {.variables = VARIABLES("SLURM_JOB_ID=43")};
    struct inquiry_finding found = ask_with(desk, BY_SLUID TASK, NULL, liar);
    assert_job(&found.job, "42|" SLUID "|solver");
}

static void assert_condor(struct desk *desk, const char *expected)
{
    struct inquiry_finding found = desk_ask_folder(desk, "/htcondor/_x_slot1_2@n1", NULL, 0);
    assert_job(&found.job, expected);
}

TEST(htcondor_s_id_comes_from_a_job_ad_that_the_user_could_read)
{
    CLEANUP(desk_close) struct desk *desk = desk_open("");
    CLEANUP(free) char *here = realpath(".", NULL);
    char variable[256];
    snprintf(variable, sizeof variable, "_CONDOR_JOB_AD=%s/ad", here);
    ask_with(desk, "/htcondor/_x_slot1_2@n1", NULL,
             (struct actor){.variables = VARIABLES(variable)});
    ck_assert_int_eq(mkfifo("ad", 0644), 0);
    assert_condor(desk, "slot1_2@n1||solver");
    ck_assert_int_eq(unlink("ad"), 0);
    unit_write_file("ad", "ClusterId = 12\nProcId = x\n");
    ck_assert_int_eq(chown("ad", some_user(), (gid_t)-1), 0);
    assert_condor(desk, "slot1_2@n1||solver");
    unit_write_file("ad",
                    "AutoClusterId = 3\n\nClusterId = 12\nJobBatchName = \"a=b\"\nProcId = 0");
    assert_condor(desk, "12.0|slot1_2@n1|a=b");
    if (!can_be_two_users())
        return;
    ck_assert(chown("ad", 1, 1) == 0 && chmod("ad", 0644) == 0);
    assert_condor(desk, "12.0|slot1_2@n1|solver");
    ck_assert_int_eq(chmod("ad", 0600), 0);
    assert_condor(desk, "slot1_2@n1||solver");
}

TEST(a_pod_is_named_by_its_folder_of_logs)
{
    unit_write_file("logs/shop_web-0_" POD "/0.log", "");
    unit_write_file("logs/shop_web-1_00000000-0377-4527-9a0f-9968bc9c4102/0.log", "");
    struct hazards hazards = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct inquest inquest = {.hazards = &hazards, .pod_logs = "logs"};
    struct inquiry inquiry = {.job = {.scheduler = "kubernetes", .id = POD, .uid = JOB_NO_UID},
                              .rank = RANK_CONTAINER,
                              .folder = "/nonexistent"};
    struct inquiry_finding found;
    ck_assert_int_eq(inquest_hold(&inquest, &inquiry, true, &found), INQUEST_FOUND);
    ck_assert_str_eq(found.job.name, "shop/web-0");
}
