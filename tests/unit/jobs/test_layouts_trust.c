/* Who could have made a folder. Only root can give a folder away, so some of this needs root. */
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "tests/unit/jobs/layouts_support.h"
#include "tests/unit/unit.h"

#define CID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define YARN "container_1410901177871_0001_01_000005"
#define SESSION "/user.slice/user-1000.slice/user@1000.service"
#define RULES                                                                                      \
    "rule batch { cgroup = '/(batch|my\\\\.pool)/([^/]+)' } rule any { cgroup = '.*/run-(.+)' }"

static bool can_give_away(void)
{
    if (geteuid() != 0)
        fputs("skipped: it takes root to give a folder to another user\n", stderr);
    return geteuid() == 0;
}

static void folder_make(const char *path, uid_t uid, gid_t gid, mode_t mode)
{
    char name[512];
    snprintf(name, sizeof name, ".%s/cgroup.procs", path);
    unit_write_file(name, "");
    *strrchr(name, '/') = '\0';
    ck_assert_int_eq(chown(name, uid, gid), 0);
    ck_assert_int_eq(chmod(name, mode), 0);
}

/* The scheduler is empty if there is no job. */
static struct place place_of(const char *path)
{
    CLEANUP(layouts_destroy) struct layouts *layouts = layouts_of(RULES);
    struct place place;
    return layouts_match(layouts, ".", path, &place) ? place : (struct place){0};
}

static void assert_scheduler(const char *path, const char *expected)
{
    struct place place = place_of(path);
    ck_assert_msg(strcmp(place.job.scheduler, expected) == 0, "%s is \"%s\", not \"%s\"", path,
                  place.job.scheduler, expected);
}

static void assert_nothing_poses_in(const char *folder, const char *enclosing)
{
    // NOLINTBEGIN(bugprone-suspicious-missing-comma)
    const char *const poses[] = {
        "/slurm/uid_0/job_1",
        "/slurmstepd.scope/job_1",
        "/htcondor/_x_slot1@n",
        "/torque/1.head",
        "/lsf/c/job.1.2.3",
        "/hadoop-yarn/" YARN,
        "/" YARN,
        "/system.slice/sshd.service",
        "/batch/1",
        "/run-1",
        "/kubepods/pod6d06282c037745279a0f9968bc9c4102",
    };
    // NOLINTEND(bugprone-suspicious-missing-comma)
    for (size_t i = 0; i < ARRAY_SIZE(poses); i++) {
        char path[512];
        snprintf(path, sizeof path, "%s%s", folder, poses[i]);
        ck_assert_str_eq(place_of(path).job.id, enclosing);
    }
}

TEST(nothing_poses_in_a_folder_that_anyone_can_write)
{
    folder_make("/open", (uid_t)-1, (gid_t)-1, 01777);
    assert_nothing_poses_in("/open", "");
    assert_scheduler("/open/docker/" CID, "");
    assert_scheduler("/open" SESSION "/docker-" CID ".scope", "");
    folder_make("/batch", (uid_t)-1, (gid_t)-1, 0777);
    assert_scheduler("/batch/1", "");
    folder_make("/batch", (uid_t)-1, (gid_t)-1, 0755);
    assert_scheduler("/batch/1", "batch");
}

TEST(a_session_is_its_user_s_even_when_it_has_gone)
{
    assert_nothing_poses_in(SESSION, "");
    struct place place = place_of(SESSION "/user@0.service/libpod-" CID ".scope");
    ck_assert_str_eq(place.job.scheduler, "podman");
    ck_assert(place.job.uid == 1000 && place.rank == RANK_SERVICE);
    assert_scheduler("/slurm/uid_7/job_1" SESSION "/libpod-" CID ".scope", "slurm");
}

TEST(nothing_poses_in_a_user_s_or_a_group_s_folder)
{
    if (!can_give_away())
        return;
    folder_make("/mine", 1000, 1000, 0555);
    assert_nothing_poses_in("/mine", "");
    folder_make("/ours", 0, 1000, 0775);
    assert_nothing_poses_in("/ours", "");
    assert_scheduler("/ours/docker/" CID, "");
    folder_make("/roots", 0, 0, 0775);
    assert_scheduler("/roots/docker/" CID, "docker");
}

TEST(a_job_s_own_folder_may_be_its_user_s)
{
    if (!can_give_away())
        return;
    folder_make("/slurmstepd.scope/job_7", 1000, 1000, 0755);
    assert_nothing_poses_in("/slurmstepd.scope/job_7", "7");
    folder_make("/system.slice/web.service", 1000, 1000, 0755);
    assert_nothing_poses_in("/system.slice/web.service", "web.service");
    assert_scheduler("/system.slice/web.service/libpod-" CID, "systemd");
}

TEST(a_rootless_container_belongs_to_whom_root_gave_the_folder)
{
    if (!can_give_away())
        return;
    folder_make("/mine", 1000, 1000, 0755);
    folder_make("/mine/user@5.service", 100005, 100005, 0755);
    ck_assert_uint_eq(place_of("/mine/user@5.service/docker/" CID).job.uid, 1000);
    ck_assert_uint_eq(place_of("/docker/" CID).job.uid, JOB_NO_UID);
}

TEST(root_can_hand_a_named_folder_to_a_scheduler_s_account)
{
    if (!can_give_away())
        return;
    folder_make("/hadoop-yarn", 2000, 2001, 0775);
    assert_scheduler("/hadoop-yarn/" YARN, "yarn");
    assert_scheduler("/hadoop-yarn/slurm/uid_0/job_1", "");
    folder_make("/hadoop-yarn/other", 1000, 1000, 0755);
    assert_scheduler("/hadoop-yarn/other/" YARN, "");
    folder_make("/batch", 2000, 2001, 0755);
    assert_scheduler("/batch/1", "batch");
    folder_make("/" CID CID CID "/batch", 2000, 2001, 0755);
    assert_scheduler("/" CID CID CID "/batch/1", "batch");
    assert_scheduler("/" CID CID CID "/batch/1/run-2", "batch");
    folder_make("/my.pool", 0, 2001, 0775);
    assert_scheduler("/my.pool/1", "batch");
    folder_make("/bat", 1000, 1000, 0755);
    assert_nothing_poses_in("/bat", "");
}
