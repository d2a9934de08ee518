/* A FIFO in place of cgroup.procs hangs a thread for as long as the test likes. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/clock.h"
#include "host/file.h"
#include "jobs/identity/crew.h"
#include "jobs/identity/inquest.h"
#include "tests/unit/jobs/inquirer_support.h"
#include "tests/unit/unit.h"

static const struct inquiry trapped = {.kind = INQUIRY_FOLDER, .folder = "trap"};

static void trap_set(void)
{
    ck_assert_int_eq(mkdir("trap", 0700), 0);
    ck_assert_int_eq(mkfifo("trap/cgroup.procs", 0600), 0);
}

static void trap_release(void)
{
    CLEANUP(close) int fd = open("trap/cgroup.procs", O_WRONLY | O_CLOEXEC);
    ck_assert_int_ge(fd, 0);
    ck_assert_int_eq(unlink("trap/cgroup.procs"), 0);
}

static size_t thread_count(void)
{
    CLEANUP(name_list_deinit) struct name_list threads = {0};
    ck_assert_int_eq(file_list("/proc/self/task", "*", &threads), 0);
    return threads.count;
}

static void threads_await(size_t count)
{
    while (thread_count() != count)
        clock_sleep(NS_PER_MS);
}

TEST(a_thread_that_hangs_is_replaced_and_ends_when_it_returns)
{
    size_t before = thread_count();
    struct desk *desk = desk_open("");
    ck_assert_uint_eq(thread_count(), before);
    trap_set();
    ck_assert_int_eq(inquirer_ask(desk->inquirer, &trapped), 0);
    ck_assert_str_eq(desk_ask_folder(desk, "/slurm/uid_0/job_5", NULL, 0).job.user, "root");
    trap_release();
    desk_await(desk, 2);
    threads_await(before + 1);
    desk_close(desk);
    threads_await(before);
}

TEST(the_owner_leaves_without_waiting)
{
    size_t before = thread_count();
    struct desk *desk = desk_open("");
    trap_set();
    ck_assert_int_eq(inquirer_ask(desk->inquirer, &trapped), 0);
    CLEANUP(close) int writer = open("trap/cgroup.procs", O_WRONLY | O_CLOEXEC);
    desk_ask_process(desk, getpid());
    desk_close(desk);
    ck_assert_uint_eq(thread_count(), before + 1);
    fd_close(&writer);
    threads_await(before);
}

TEST(threads_and_queues_are_capped_and_recover)
{
    size_t before = thread_count();
    struct crew *crew;
    ck_assert_int_eq(crew_create(claimants_named("slurm"), "pods", &crew), 0);
    trap_set();
    for (int i = 0; i < CREW_MAX_INQUIRIES; i++)
        ck_assert_int_eq(crew_ask(crew, &trapped), 0);
    ck_assert_int_eq(crew_ask(crew, &trapped), -EBUSY);
    ck_assert_int_eq(crew_ask(crew, &(struct inquiry){.kind = INQUIRY_PROCESS}), 0);
    while (crew_tend(crew) != CREW_STUCK)
        clock_sleep(NS_PER_MS);
    ck_assert_uint_eq(thread_count(), before + HAZARD_MAX_THREADS);
    trap_release();
    int answers = 0;
    for (struct inquiry_finding found; crew_tend(crew) != CREW_IDLE;)
        answers += crew_take(crew, &found);
    ck_assert_int_eq(answers, CREW_MAX_INQUIRIES);
    threads_await(before + 1);
    crew_abandon(crew);
    threads_await(before);
}

static void hang_pretend(struct hazards *hazards, uid_t account,
                         const struct inquiry_finding *so_far)
{
    hazards_enter(hazards, account, so_far)->since_ns -= HAZARD_PATIENCE_NS;
}

TEST(what_hangs_is_not_tried_again_and_costs_only_names)
{
    struct hazards hazards = {.lock = PTHREAD_MUTEX_INITIALIZER};
    struct inquest inquest = {.hazards = &hazards};
    struct inquiry inquiry = {.job = {.scheduler = "slurm", .id = "5", .uid = JOB_NO_UID},
                              .rank = RANK_BATCH,
                              .folder = "job"};
    inquiry.pid = actor_start((struct actor){
        "/job", VARIABLES("SLURM_JOB_ID=5", "SLURM_JOB_NAME=md"), .uid = some_user()});
    hang_pretend(&hazards, HAZARD_NAME_SERVICE, &(struct inquiry_finding){.pid = 77});
    hang_pretend(&hazards, some_user() + 1, NULL);
    struct inquiry_finding found;
    while (inquest_hold(&inquest, &inquiry, true, &found) == INQUEST_TOO_EARLY)
        clock_sleep(NS_PER_MS);
    ck_assert_str_eq(found.job.name, "md");
    ck_assert(strtoul(found.job.user, NULL, 10) == some_user() && !found.is_complete);

    hang_pretend(&hazards, some_user(), NULL);
    ck_assert_int_eq(inquest_hold(&inquest, &inquiry, true, &found), INQUEST_FOUND);
    ck_assert_str_eq(found.job.name, "solver");
    ck_assert_uint_eq(found.job.uid, some_user());

    ck_assert(hazards_salvage(&hazards, &found) && found.pid == 77);
    ck_assert(!hazards_salvage(&hazards, &found));
}
