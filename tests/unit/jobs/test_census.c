/* Notices about plain folders that stand for a v2 and a v1 hierarchy. */
#include <string.h>

#include "host/clock.h"
#include "jobs/finding/census.h"
#include "tests/unit/jobs/layouts_support.h"
#include "tests/unit/unit.h"

enum {
    V2,
    V1,
    /* Above any real pid, so that these are always dead. */
    PID = 5000000,
    TOP_INODE = 1,
};

#define JOB "/slurm/uid_0/job_7"
#define SERVICE "/system.slice/slurmd.service"

struct world {
    struct layouts *layouts;
    struct roster roster;
    struct owners owners;
    struct census census;
    int64_t now_ns;
};

static void on_arrival(struct entry *entry UNUSED, pid_t pid UNUSED, void *context UNUSED)
{
}

static void notify(struct world *world, int hierarchy, struct notice notice)
{
    notice.time_ns = world->now_ns += NS_PER_MS;
    notice.hierarchy_number = hierarchy;
    census_apply(&world->census, &notice);
}

static void make(struct world *world, int hierarchy, const char *path, uint64_t inode)
{
    notify(world, hierarchy, (struct notice){NOTICE_FOLDER_MADE, .inode = inode, .path = path});
}

static void drop(struct world *world, int hierarchy, const char *path, uint64_t inode)
{
    notify(world, hierarchy, (struct notice){NOTICE_FOLDER_REMOVED, .inode = inode, .path = path});
}

static void move(struct world *world, int hierarchy, const char *path, uint64_t inode, pid_t pid)
{
    notify(world, hierarchy,
           (struct notice){NOTICE_MOVE, .pid = pid, .actor = pid, .inode = inode, .path = path,
                           .command = pid == PID + 9 ? "slurmstepd" : "solver"});
}

/* The mounts lie in a folder that is not there, so the nearest one that is, "/", decides on trust.
 */
static void world_init(struct world *world)
{
    *world = (struct world){.layouts = layouts_of(""), .now_ns = clock_monotonic_ns()};
    roster_init(&world->roster, 0);
    owners_init(&world->owners, &world->roster);
    world->owners.perf_hierarchy = V2;
    world->census = (struct census){world->layouts,
                                    &world->roster,
                                    &world->owners,
                                    on_arrival,
                                    .has_cgroup_ids = true,
                                    .scanned_ns = 1,
                                    .hierarchies = {{{V2, "/usr", ""}, {V1, "/etc", ""}}, 2, V2}};
    make(world, V2, "/", TOP_INODE);
}

static void world_deinit_at_exit(struct world *world)
{
    owners_deinit(&world->owners);
    roster_deinit(&world->roster);
    layouts_destroy(world->layouts);
}

static const char *id_at(struct world *world, pid_t pid, uint64_t cgroup_id, int64_t time_ns)
{
    uint64_t run = owners_run_at(&world->owners, pid, cgroup_id, time_ns);
    if (!run_is_job(run))
        return run == RUN_SYSTEM ? "system" : "unknown";
    return roster_find_run(&world->roster, run)->job.id;
}

static const char *id_of(struct world *world, pid_t pid, uint64_t cgroup_id)
{
    return id_at(world, pid, cgroup_id, world->now_ns + 1);
}

TEST(a_job_that_perf_cannot_see_is_followed_by_pid_and_beats_its_service)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    move(&world, V2, SERVICE, 10, PID);
    ck_assert_uint_eq(world.census.hidden_count, 0);
    make(&world, V1, JOB, 20);
    ck_assert_uint_eq(world.census.hidden_count, 1);
    int64_t before_ns = world.now_ns;
    move(&world, V1, JOB "/step_0", 21, PID);
    owners_note_fork(&world.owners, PID, PID + 1, ++world.now_ns);
    move(&world, V2, SERVICE, 10, PID + 1);
    move(&world, V1, JOB, 20, PID + 9);

    ck_assert_str_eq(id_of(&world, PID + 1, 10), "7");
    ck_assert_str_eq(id_at(&world, PID, 10, before_ns), "slurmd.service");
    ck_assert_str_eq(id_of(&world, PID + 9, TOP_INODE), "system");
    ck_assert_str_eq(id_of(&world, PID + 2, 99), "unknown");
    move(&world, V1, "/", 1, PID);
    ck_assert_str_eq(id_of(&world, PID, 10), "slurmd.service");
}

TEST(a_pid_that_is_used_again_is_not_the_old_job)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    move(&world, V1, JOB, 20, PID);
    owners_note_exit(&world.owners, PID, ++world.now_ns);
    int64_t died_ns = world.now_ns;
    owners_note_fork(&world.owners, 1, PID, world.now_ns += NS_PER_MS);
    ck_assert_str_eq(id_of(&world, PID, TOP_INODE), "system");
    ck_assert_str_eq(id_at(&world, PID, TOP_INODE, died_ns), "7");
}

TEST(one_job_in_two_hierarchies_is_one_run_and_a_new_folder_is_another)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    move(&world, V1, JOB, 20, PID);
    move(&world, V2, JOB, 30, PID);
    struct entry *first = owners_of_process(&world.owners, PID);
    ck_assert_uint_eq(world.roster.by_run.count, 1);
    ck_assert_uint_eq(world.census.hidden_count, 0);

    owners_note_exit(&world.owners, PID, ++world.now_ns);
    census_review(&world.census);
    ck_assert(!first->is_running && first->job.end >= first->job.start);
    move(&world, V2, JOB, 30, PID + 1);
    ck_assert(first->is_running && first->job.end == 0);

    owners_note_exit(&world.owners, PID + 1, ++world.now_ns);
    drop(&world, V2, JOB, 30);
    census_review(&world.census);
    move(&world, V2, JOB, 31, PID + 2);
    ck_assert_ptr_ne(owners_of_process(&world.owners, PID + 2), first);
    ck_assert(!first->is_running);
}

TEST(a_child_born_into_a_folder_begins_its_job_by_working)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    make(&world, V2, JOB, 30);
    struct stretch stretch = {PID, 30, world.now_ns, world.now_ns + 5};
    struct account *account = owners_of_stretch(&world.owners, &stretch).after;
    *account = (struct account){5, 0, stretch.from_ns, stretch.to_ns, account->meters};
    census_review(&world.census);
    const struct entry *entry =
        roster_find_run(&world.roster, owners_run_at(&world.owners, PID, 30, world.now_ns));
    ck_assert(entry->is_due && !entry->is_running);
    ck_assert_int_eq(entry->ended_ns - entry->reported_ns, 5);
}

TEST(a_mover_that_is_preempted_before_its_notice_brings_nothing_with_it)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    make(&world, V2, JOB, 30);
    make(&world, V2, JOB "/step_0", 31);
    struct stretch stretch = {PID, 30, world.now_ns, world.now_ns + 80 * NS_PER_MS};
    world.now_ns = stretch.to_ns + 10 * NS_PER_MS;
    move(&world, V2, JOB, 30, PID);
    struct holders holders = owners_of_stretch(&world.owners, &stretch);
    ck_assert_ptr_eq(holders.before, &world.roster.system.account);
    ck_assert_int_eq(holders.at_ns, stretch.to_ns);

    /* One that was born into the job, and later moves within it, was the job's all along. */
    stretch.pid = PID + 1;
    move(&world, V2, JOB "/step_0", 31, PID + 1);
    holders = owners_of_stretch(&world.owners, &stretch);
    ck_assert_ptr_eq(holders.after, &owners_of_process(&world.owners, PID)->account);
    ck_assert_int_eq(holders.at_ns, stretch.from_ns);
}

TEST(jobs_that_have_come_and_gone_leave_nothing)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    for (int i = 0; i < 300; i++) {
        move(&world, i % 2, JOB, 100 + i, PID + 10 + i);
        if (i % 3) /* the other exits go unseen */
            owners_note_exit(&world.owners, PID + 10 + i, world.now_ns);
        drop(&world, i % 2, JOB, 100 + i);
    }
    ck_assert_uint_eq(world.roster.by_run.count, 300);
    for (int round = 0; round < 3; round++) {
        owners_sweep(&world.owners, world.now_ns += LINGER_NS + 1);
        census_review(&world.census);
        roster_start_window(&world.roster, world.now_ns);
    }
    ck_assert_uint_eq(world.roster.by_run.count + world.roster.by_key.count, 0);
    ck_assert_uint_eq(world.owners.tasks.count + world.census.hidden_count, 0);
    ck_assert_uint_eq(world.owners.folders.count, 1);
}

TEST(an_earlier_agents_run_goes_on_only_in_the_very_same_folder)
{
    CLEANUP(world_deinit) struct world earlier;
    world_init(&earlier);
    move(&earlier, V2, JOB, 30, PID);
    struct job previous = owners_of_process(&earlier.owners, PID)->job;
    for (uint64_t inode = 30; inode <= 31; inode++) {
        CLEANUP(world_deinit) struct world world;
        world_init(&world);
        world.roster.previous = &previous;
        world.roster.previous_count = 1;
        world.census.scanned_ns = 0;
        move(&world, V2, JOB, inode, PID);
        ck_assert_int_eq(owners_run_at(&world.owners, PID, inode, INT64_MAX / 2) == previous.run,
                         inode == 30);
    }
}

TEST(one_user_cannot_fill_the_roster)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    struct job job = {.uid = 1000};
    for (uint64_t key = 1; key <= ROSTER_MAX_PER_USER; key++)
        roster_add(&world.roster, key, &job, RANK_ENVIRONMENT, NULL);
    ck_assert_ptr_null(roster_add(&world.roster, 9999, &job, RANK_ENVIRONMENT, NULL));
    ck_assert_uint_eq(world.roster.dropped, 1);
    for (uint64_t key = 10000; world.roster.by_run.count < ROSTER_MAX_ENTRIES; key++)
        roster_add(&world.roster, key, &job, RANK_BATCH, NULL);
    move(&world, V2, JOB, 30, PID);
    ck_assert_str_eq(id_of(&world, PID, 30), "unknown");
}

TEST(a_process_that_is_found_late_brings_its_orphans_but_not_older_children)
{
    CLEANUP(world_deinit) struct world world;
    world_init(&world);
    owners_note_fork(&world.owners, PID, PID + 1, ++world.now_ns);
    int64_t exec_ns = ++world.now_ns;
    owners_note_fork(&world.owners, PID, PID + 2, ++world.now_ns);
    owners_note_fork(&world.owners, PID + 2, PID + 3, ++world.now_ns);
    owners_note_exit(&world.owners, PID + 2, ++world.now_ns);
    struct entry *entry =
        roster_add(&world.roster, 1, &(struct job){.id = "9"}, RANK_ENVIRONMENT, NULL);
    owners_claim_tree(&world.owners, PID, (struct claim){entry, BY_ENVIRONMENT, exec_ns, true});
    ck_assert_str_eq(id_of(&world, PID + 3, TOP_INODE), "9");
    ck_assert_str_eq(id_of(&world, PID + 1, TOP_INODE), "system");
    ck_assert_int_eq(entry->task_count, 0);
}
