/* What tells whose a task is: cgroup paths and mounts, environments, job ads and /proc/PID. */
#include <sys/stat.h>

#include "base/text.h"
#include "host/cgroups.h"
#include "jobs/identity/claims.h"
#include "jobs/identity/job_ad.h"
#include "jobs/options.h"
#include "tests/fuzz/fuzz.h"

#define CID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define YARN "container_e17_1410901177871_0001_01_000005"

/* Every scheduler, and two rules. The folder "/open" is anybody's. */
static const struct layouts *layouts_get(void)
{
    static struct layouts *layouts;
    if (layouts)
        return layouts;
    const cfg_opt_t schema[] = {SECTION("jobs", jobs_schema), CFG_END()};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_append_text(&text, "jobs { rule own { cgroup = '^/own/([^/]+)' }\n"
                              "rule sge { cgroup = '/sge/([0-9]+)[.]' } }\n");
    CLEANUP(cfg_free) cfg_t *root = NULL;
    require(settings_parse("f", &text, schema, &root, NULL) == 0);
    require(layouts_create(cfg_getsec(root, "jobs"), &layouts, NULL) == 0);
    fuzz_write_text("cgroup/open/tasks", "");
    require(chmod("cgroup/open", 0777) == 0);
    return layouts;
}

static void job_require_sound(const struct job *job)
{
    require(job->id[0] && is_printable(job->id));
    require(is_printable(job->alias) && is_printable(job->name));
}

static bool path_run(struct cursor input)
{
    CLEANUP(free) char *path = fuzz_text(input);
    struct place place, again;
    if (!layouts_match(layouts_get(), "cgroup", path, &place))
        return false;
    job_require_sound(&place.job);
    require(!text_starts_with(path, "/open/"));
    require(place.folder_length <= strlen(path) && strchr("/", path[place.folder_length]));
    /* Nothing below a job's folder changes which job it is. */
    path[place.folder_length] = '\0';
    require(layouts_match(layouts_get(), "cgroup", path, &again));
    require(strcmp(again.job.id, place.job.id) == 0);
    return true;
}

/* The id of the process's folder on a line, then its environment, a line for each variable. */
static bool environment_run(struct cursor input)
{
    CLEANUP(free) char *folder_id = fuzz_text(fuzz_until(&input, '\n'));
    CLEANUP(free) char *text = fuzz_text(input);
    struct cursor block = cursor_over(text, strlen(text));
    for (char *at = text; (at = strchr(at, '\n'));)
        *at++ = '\0';
    fuzz_write("process/environ", block);
    fuzz_write_text("process/root/ad", "ClusterId = 7\nProcId = 1\n");
    struct portrait process = {.pid = FUZZ_PID, .uid = geteuid()};
    struct job claim, job = {0};
    if (!claim_read(&process, claimants_included(layouts_get()), input.left & 1, &claim))
        return false;
    job_require_sound(&claim);
    require(claim.uid == JOB_NO_UID);
    text_make_printable(folder_id);
    TEXT_COPY(job.id, folder_id);
    if (job.id[0] && claim_adopt(&job, &claim))
        job_require_sound(&job);
    return true;
}

static bool ad_run(struct cursor input)
{
    fuzz_write("process/root/ad", input);
    struct job job = {0};
    if (!job_ad_read(&(struct portrait){.pid = FUZZ_PID, .uid = geteuid()}, "/ad", &job))
        return false;
    require(job.id[strspn(job.id, "0123456789.")] == '\0');
    return true;
}

/* The files "stat" and "status", with a bar between them. */
static bool portrait_run(struct cursor input)
{
    fuzz_write("process/stat", fuzz_until(&input, '|'));
    fuzz_write("process/status", input);
    struct portrait portrait;
    if (portrait_read(FUZZ_PID, &portrait) < 0)
        return false;
    require(is_printable(portrait.command));
    return true;
}

/* The files "cgroup" and "mountinfo", and a cgroup's path, with bars between them. */
static bool mounts_run(struct cursor input)
{
    fuzz_write("process/cgroup", fuzz_until(&input, '|'));
    fuzz_write("process/mountinfo", fuzz_until(&input, '|'));
    CLEANUP(free) char *path = fuzz_text(input);
    struct hierarchies all = {0};
    hierarchies_load(&all, "process", "");
    require(all.count <= MAX_HIERARCHIES && all.of_perf < MAX(all.count, 1));
    for (int i = 0; i < all.count; i++) {
        require(hierarchies_find(&all, all.list[i].number) == i);
        const char *below = hierarchy_locate(&all.list[i], path);
        require(!below || strlen(below) <= strlen(path) + 1);
    }
    return all.count > 0;
}

static const struct fuzz_parser parsers[] = {
    {"path", path_run,
     TEXTS("/slurm_n1/uid_1000/job_7/step_0/task_1", "/open/slurm/uid_0/job_7", "/own/a/b",
           "/system.slice/slurmstepd.scope/job_7/step_0/slurm", "/x/sge/12.1",
           "/hpc.slice/n1_slurmstepd.scope/sEKNKTV3WPV500/step_0/user",
           "/htcondor/condor_var_lib_condor_execute_slot1_10@gpu.example.org/sshd",
           "/system.slice/htcondor/_scratch_slot2@n1.slice/_scratch_slot2@n1.scope",
           "/pbs_jobs.service/jobid/123[4].head", "/pbs_jobs.service/jobs/9025.1/1",
           "/pbspro.slice/pbspro-123\\x5b4\\x5d.a\\x2db.slice", "/torque/123-4.head",
           "/lsf/cluster1/job.4242[3].1871.1700000000", "/hadoop-yarn/" YARN "/" CID,
           "/kubepods/burstable/pod01234567-89ab-cdef-0123-456789abcdef/crio-" CID,
           "/kubepods.slice/kubepods-pod01234567_89ab_cdef_0123_456789abcdef.slice",
           "/user.slice/user-1000.slice/user@1000.service/docker-" CID ".scope", "/docker/" CID,
           "/machine.slice/libpod-" CID ".scope", "/system.slice/a.service/libpod-payload-" CID,
           "/system.slice/system-getty.slice/getty@tty\\x2d1.service")},
    {"environment", environment_run,
     TEXTS("sEKNKTV3WPV500\nSLURM_JOB_ID=9\nSLURM_JOB_NAME=a\nSLURM_ARRAY_JOB_ID=7\n"
           "SLURM_ARRAY_TASK_ID=2\n",
           "9\nSLURM_JOBID=9\nSLURM_SCRIPT_CONTEXT=prolog\n", "slot1@n\n_CONDOR_JOB_AD=/ad\n",
           "12.1\nPBS_JOBID=12[3].head\nPBS_JOBNAME=b\n",
           "5\nLSB_JOBID=5\nLSB_JOBINDEX=2\nLSB_JOBNAME=c\n", YARN "\nCONTAINER_ID=" YARN "\n")},
    {"job ad", ad_run, TEXTS("ClusterId = 7\nJobBatchName = \"a b\"\nProcId = 1\n")},
    {"portrait", portrait_run,
     TEXTS("7 (a) b) S 1 7 7 0 -1 4194560 9 0 0 0 1 2 0 0 20 0 1 0 345 8192 2 99 1 2 3 0 0 0 0 0 0 "
           "0 0 0 17 0 0 0 0 0 0 4 5 6 7 8 9 10 0\n|Name:\ta\nTgid:\t7\nUid:\t5\t5\t5\t5\n"
           "NStgid:\t7\t1\nNSpid:\t7\t1\n")},
    {"mounts", mounts_run,
     TEXTS("2:cpu,perf_event:/\n1:name=systemd:/a\n0::/a/b\n|"
           "30 2 0:26 /a /c\\040g rw shared:4 - cgroup2 none rw\n"
           "31 2 0:27 / /p rw - cgroup cgroup rw,cpu,perf_event\n"
           "32 2 0:28 /.. /s rw - cgroup cgroup rw,name=systemd\n|/a/b")},
};
FUZZ_TARGET(cgroups, parsers);
