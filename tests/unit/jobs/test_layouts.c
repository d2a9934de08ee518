#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/jobs/layouts_support.h"
#include "tests/unit/unit.h"

#define SHORT "0123456789ab"
#define CID SHORT "cdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD "6d06282c-0377-4527-9a0f-9968bc9c4102"
#define POD_ "6d06282c_0377_4527_9a0f_9968bc9c4102"
#define STATIC_POD "6d06282c037745279a0f9968bc9c4102"
#define SLOT "_var_lib_condor_execute_slot1_10@gpu133.example.org"
#define YARN "container_e17_1410901177871_0001_01_000005"
#define SESSION "/user.slice/user-1000.slice/user@1000.service"
#define SCOPE "/system.slice/slurmstepd.scope"

static const struct {
    const char *folder;
    const char *below;
    const char *expected; /* scheduler, id and alias */
} jobs[] = {
    {"/slurm/uid_1000/job_7", "/step_0/task_1", "slurm 7 "},
    {"/slurm_node-1/uid_0/job_7", "/step_batch", "slurm 7 "},
    {SCOPE "/job_7", "/step_0/user/task_0", "slurm 7 "},
    {"/hpc.slice/n1_slurmstepd.scope/sEKNKTV3WPV500", "/step_0/user", "slurm sEKNKTV3WPV500 "},
    {"/htcondor/condor" SLOT, "/sshd", "htcondor slot1_10@gpu133.example.org "},
    {"/system.slice/htcondor/" SLOT ".slice", "/" SLOT ".scope",
     "htcondor slot1_10@gpu133.example.org "},
    {"/system.slice/condor.service/condor_tmp_slot2@n1", "", "htcondor slot2@n1 "},
    {"/htcondor/_scratch_gpu1@n1", "", "htcondor _scratch_gpu1@n1 "},
    {"/pbs_jobs.service/jobid/123.head-1", "", "pbs 123.head-1 123"},
    {"/pbspro.service/jobid/123[4].head", "", "pbs 123[4].head 123[4]"},
    {"/pbs_jobs.service/jobs/9025.1", "/1", "pbs 9025.1 9025"},
    {"/pbspro.slice/pbspro-123\\x5b4\\x5d.a\\x2db.slice", "", "pbs 123[4].a-b 123[4]"},
    {"/pbspro/123", "", "pbs 123 "},
    {"/torque/123-4.head", "", "pbs 123-4.head 123-4"},
    {"/lsf/cluster1/job.4242.1871.1700000000", "", "lsf 4242 "},
    {"/lsf/cluster1/job.4242[3].1871.1700000000", "", "lsf 4242[3] "},
    {"/hadoop-yarn/" YARN, "/" CID, "yarn " YARN " application_1410901177871_0001"},
    {"/hadoop/container_14_0001_01_000005", "",
     "yarn container_14_0001_01_000005 application_14_0001"},
    {"/kubepods/pod" POD, "/" CID, "kubernetes " POD " "},
    {"/kubepods/burstable/pod" STATIC_POD, "/crio-" CID, "kubernetes " STATIC_POD " "},
    {"/kubepods.slice/kubepods-pod" POD_ ".slice", "/docker-" CID ".scope", "kubernetes " POD " "},
    {"/kubelet.slice/kubelet-kubepods-besteffort-pod" POD_ ".slice", "", "kubernetes " POD " "},
    {"/system.slice/containerd.service/kubepods-burstable-pod" POD_ ".slice:cri-containerd:" CID,
     "", "kubernetes " POD " "},
    {"/docker/" CID, "", "docker " SHORT " " CID},
    {"/system.slice/docker-" CID ".scope", "/system.slice/a.service", "docker " SHORT " " CID},
    {SESSION "/user.slice/docker-" CID ".scope", "", "docker " SHORT " " CID},
    {"/machine.slice/libpod-" CID ".scope", "/container", "podman " SHORT " " CID},
    {"/libpod_parent/libpod-" CID, "", "podman " SHORT " " CID},
    {"/system.slice/web.service/libpod-payload-" CID, "", "podman " SHORT " " CID},
    {"/system.slice/sshd.service", "/.control", "systemd sshd.service sshd"},
    {"/system.slice/system-getty.slice/getty@tty1.service", "",
     "systemd getty@tty1.service getty@tty1"},
    {"/system.slice/web.service", "/libpod-conmon-" CID ".scope", "systemd web.service web"},
    {"/system.slice/slurmd.service", "/slurm/system", "systemd slurmd.service slurmd"},
    {"/system.slice/slurmd.service/slurm/uid_5/job_7", "/docker/" CID, "slurm 7 "},
    {"/docker/" CID SCOPE "/job_7", "/htcondor/" SLOT, "slurm 7 "},
};

/* What a path in the test's folder is taken for: "SCHEDULER ID ALIAS in FOLDER". */
static void assert_match(const struct layouts *layouts, const char *path, const char *expected)
{
    struct place place;
    char found[2048] = "nothing";
    if (layouts_match(layouts, ".", path, &place))
        snprintf(found, sizeof found, "%s %s %s in %.*s", place.job.scheduler, place.job.id,
                 place.job.alias, (int)place.folder_length, path);
    ck_assert_str_eq(found, expected);
}

TEST(every_layout_is_known_at_any_depth)
{
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of("");
    for (size_t i = 0; i < 4 * ARRAY_SIZE(jobs); i++) {
        const char *above = i & 1 ? "/some/where" : "";
        char path[1024];
        char expected[1024];
        snprintf(path, sizeof path, "%s%s%s", above, jobs[i / 4].folder,
                 i & 2 ? jobs[i / 4].below : "");
        snprintf(expected, sizeof expected, "%s in %s%s", jobs[i / 4].expected, above,
                 jobs[i / 4].folder);
        assert_match(layouts, path, expected);
    }
}

TEST(what_is_no_job_matches_nothing)
{
    const char *const paths[] = {
        "",
        "/",
        "/init.scope",
        SCOPE,
        SCOPE "/system",
        SCOPE "/job_",
        SCOPE "/job_7x",
        SCOPE "/sEKNKTV3WPV50",
        SCOPE "/sEKNKTV3WPV50U",
        "/slurm/system",
        "/slurm/uid_1000",
        "/slurm/uid_4294967295/job_1",
        "/slurm/uid_1/job_123456789012345678901",
        "/slurmy/uid_1/job_1",
        "/job_7",
        "/htcondor",
        "/pbs_jobs.service/jobid",
        "/torque/12.a b",
        "/pbspro.slice/pbspro-.slice",
        "/lsf/cluster1/job.x",
        "/hadoop-yarn/container_1_2_3",
        "/kubepods/burstable",
        "/kubepods.slice/kubepods-burstable.slice",
        "/docker/buildkit",
        "/docker/" CID "0",
        "/machine.slice/libpod-conmon-" CID ".scope",
        "/machine.slice/machine-qemu\\x2d2.scope",
        "/user.slice/user-1000.slice/session-3.scope",
        SESSION,
        SESSION "/app.slice/pipewire.service",
        SESSION "/slurm/uid_0/job_1",
        "/../system.slice/sshd.service",
    };
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of("");
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++)
        assert_match(layouts, paths[i], "nothing");
}

TEST(a_scheduler_s_own_tasks_are_told_from_the_job_s)
{
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of("");
    struct place place;
    ck_assert(layouts_match(layouts, ".", SCOPE "/job_7/step_0/slurm", &place));
    ck_assert(place.is_overhead && place.job.uid == JOB_NO_UID);
    ck_assert(layouts_match(layouts, ".", SCOPE "/job_7/step_0/user/slurm", &place));
    ck_assert(!place.is_overhead && !place.overhead_command);
    ck_assert(layouts_match(layouts, ".", "/slurm/uid_12/job_7/step_0/slurm", &place));
    ck_assert(!place.is_overhead && place.job.uid == 12 && place.rank == RANK_BATCH);
    ck_assert(layouts_match(layouts, ".", "/slurm/uid_12/job_7", &place));
    ck_assert_str_eq(place.overhead_command, "slurmstepd");
    ck_assert(layouts_match(layouts, ".", "/kubepods/pod" POD "/crio-conmon-" CID, &place));
    ck_assert(place.is_overhead);
}

TEST(only_the_listed_schedulers_are_looked_for)
{
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of("schedulers = {SystemD, PBS}");
    ck_assert(layouts_include(layouts, "pbs") && !layouts_include(layouts, "slurm"));
    assert_match(layouts, "/a.slice/b.service/slurm/uid_5/job_7",
                 "systemd b.service b in /a.slice/b.service");
    CLEANUP(layouts_destroy) struct layouts *none = layouts_of("schedulers = {}");
    assert_match(none, "/a.slice/b.service", "nothing");
}

TEST(a_rule_gives_the_id_and_the_folder)
{
    CLEANUP(layouts_destroy)
    struct layouts *layouts = layouts_of("rule batch { cgroup = '/batch/([^/]+)$' }\n"
                                         "rule grid { cgroup = '.*/run-([0-9]*)' }\n"
                                         "rule deep { cgroup = '^/q/([a-z]+)/work/' }");
    assert_match(layouts, "/x/batch/a1/sub", "batch a1  in /x/batch/a1");
    assert_match(layouts, "/batch", "nothing");
    assert_match(layouts, "/run-12.scope/run-13", "grid 12  in /run-12.scope");
    assert_match(layouts, "/run-x", "nothing");
    assert_match(layouts, "/run-1/batch/a", "grid 1  in /run-1");
    assert_match(layouts, "/q/ab/work/1", "deep ab  in /q/ab/work");
    assert_match(layouts, "/slurm/uid_1/job_2/batch/a", "batch a  in /slurm/uid_1/job_2/batch/a");
    assert_match(layouts, "/batch/a\033[2J\xff", "batch a?[2J?  in /batch/a\033[2J\xff");
}

TEST(long_ids_stay_distinct)
{
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of("rule r { cgroup = '/r/(.+)' }");
    struct place places[2];
    for (int i = 0; i < 2; i++) {
        char path[256];
        snprintf(path, sizeof path, "/r/%0200d", i);
        ck_assert(layouts_match(layouts, ".", path, &places[i]));
        ck_assert_uint_eq(strlen(places[i].job.id), sizeof places[i].job.id - 1);
    }
    ck_assert_str_ne(places[0].job.id, places[1].job.id);
}

TEST(a_bad_config_is_refused_with_its_place)
{
    const char *const cases[][2] = {
        {"\nschedulers = {slrum}",
         "test.conf:2: unknown scheduler \"slrum\"; did you mean \"slurm\""},
        {"schedulers = {sge}", "are slurm, htcondor, pbs"},
        {"rule a { cgroup = '(a)' }\n\nrule b { cgroup = '/b/(' }",
         "test.conf:3: rule b: \"/b/(\" is not a POSIX"},
        {"rule b { cgroup = '/b/.*' }", "test.conf:1: rule b: \"/b/.*\" needs brackets"},
        {"rule b { }", "test.conf:1: rule b: needs cgroup"},
        {"rule 'a b' { cgroup = '(a)' }", "test.conf:1: rule a b: its name must be"},
        {"rule " CID " { cgroup = '(a)' }", "1 to 31 letters"},
    };
    struct layouts *layouts = NULL;
    struct error err;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ck_assert_int_eq(layouts_parse(cases[i][0], &layouts, &err), -EINVAL);
        assert_contains(err.message, cases[i][1]);
    }
    CLEANUP(buffer_deinit) struct buffer many = {0};
    for (int i = 1; i <= 33; i++)
        buffer_printf(&many, "rule r%d { cgroup = '(a)' }\n", i);
    ck_assert_int_eq(layouts_parse(many.data, &layouts, &err), -EINVAL);
    assert_contains(err.message, "test.conf:33: rule r33: there can be 32 rules at most");
}

static void assert_printable(const char *text)
{
    char copy[256];
    TEXT_COPY(copy, text);
    text_make_printable(copy);
    ck_assert_str_eq(copy, text);
}

TEST(any_bytes_give_a_printable_job_or_none)
{
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of("rule r { cgroup = 'b_(.+)' }");
    uint64_t seed = 1;
    int matches = 0;
    for (int round = 0; round < 2000; round++) {
        CLEANUP(buffer_deinit) struct buffer path = {0};
        for (uint64_t parts = 1 + unit_random(&seed) % 16; parts > 0; parts--)
            buffer_append_text(&path, jobs[unit_random(&seed) % ARRAY_SIZE(jobs)].folder);
        for (uint64_t flips = unit_random(&seed) % 40; flips > 0; flips--)
            path.data[unit_random(&seed) % path.size] = (char)(1 + unit_random(&seed) % 255);
        struct place place;
        if (!layouts_match(layouts, ".", path.data, &place))
            continue;
        matches++;
        ck_assert(place.job.id[0] && strchr("/", path.data[place.folder_length]));
        assert_printable(place.job.id);
        assert_printable(place.job.alias);
        assert_printable(place.job.name);
    }
    ck_assert_int_gt(matches, 500);
}
