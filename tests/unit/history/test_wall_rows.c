/* The wall-clock profiles of spans and runs. */
#include <stdio.h>

#include "base/text.h"
#include "history/tables/format.h"
#include "tests/unit/history/scene.h"

#define WALL "'request': 'span', 'event': 'wall', 'profile': true"

static double threads_of(const struct scene *scene)
{
    return (double)profile_total(scene->answer.profile).weight / 1e9 /
           scene_number(scene, "window.wall_seconds");
}

/* Job 1 has two waiting threads in the last 40 of 60 windows, job 2 one in all, and job 3 none. */
static void story_write(struct scene *scene)
{
    struct job jobs[] = {scene_job(scene, 1, 501), scene_job(scene, 2, 502),
                         scene_job(scene, 3, 503)};
    scene->interval = 60;
    for (int i = 0; i < 60; i++) {
        for (size_t j = 0; j < ARRAY_SIZE(jobs); j++) {
            scene_use(scene, &jobs[j], 1);
            scene_sample(scene, jobs[j].run, "main;solve", 1);
        }
        for (int thread = 0; i >= 20 && thread < 2; thread++)
            scene_wait(scene, jobs[0].run, "borrow", "lock");
        scene_wait(scene, jobs[1].run, "fetch", "io");
        scene_store(scene);
    }
}

TEST(threads_are_counted_over_the_time_in_which_a_job_was_sampled)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    story_write(&scene);
    scene_ask(&scene, "{" WALL ", 'job': '1'}");
    assert_number(&scene, "window.wall_seconds", 2400);
    ck_assert_double_eq_tol(threads_of(&scene), 2, 1e-9);
    /* From quarter hours, one of which has the start of the sampling. */
    scene_ask(&scene, "{" WALL ", 'job': '1', 'from': %ld, 'to': %ld}", EPOCH + 900, EPOCH + 2700);
    assert_number(&scene, "window.wall_seconds", 1500);
    ck_assert_double_eq_tol(threads_of(&scene), 2, 1e-9);
    scene_ask(&scene, "{" WALL "}");
    assert_number(&scene, "window.wall_seconds", 3600);
    ck_assert_uint_eq(scene_stack_samples(&scene, 1001, "borrow;lock"), 80);
    ck_assert_uint_eq(profile_total(scene.answer.profile).samples, 140);
}

TEST(a_window_in_which_a_job_got_no_look_counts_too)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    struct job job = scene_job(&scene, 1, 501);
    for (int i = 1; i <= 20; i++) {
        scene_use(&scene, &job, 1);
        scene_follow(&scene, job.run);
        /* Its one thread is charged five windows at each look. */
        for (int owed = 0; i % 5 == 0 && owed < 5; owed++)
            scene_wait(&scene, job.run, "borrow", "lock");
        scene_store(&scene);
    }
    scene_ask(&scene, "{" WALL ", 'job': '1'}");
    ck_assert_double_eq_tol(threads_of(&scene), 1, 1e-9);
    scene_ask(&scene, "{" WALL ", 'job': '1', 'from': %ld}", EPOCH + 5 * scene.interval);
    ck_assert_double_eq_tol(threads_of(&scene), 1, 1e-9);
    scene_ask(&scene, "{" WALL "}");
    ck_assert_double_eq_tol(threads_of(&scene), 1, 1e-9);
}

TEST(the_cpu_profile_has_none_of_it)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    story_write(&scene);
    scene_ask(&scene, "{'request': 'span', 'profile': true}");
    ck_assert_uint_eq(profile_total(scene.answer.profile).weight, 180 * 1000);
    ck_assert_ptr_null(scene_at(&scene, "window.wall_seconds"));
    scene_ask(&scene, "{'request': 'job', 'job': '1', 'profile': true}");
    ck_assert_uint_eq(profile_total(scene.answer.profile).weight, 60 * 1000);
}

TEST(a_job_or_time_without_one_says_so)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    story_write(&scene);
    ck_assert_int_eq(scene_try(&scene, "{" WALL ", 'job': '3'}"), -ENODATA);
    assert_contains(scene.err.message, "no wall-clock profile of this job");
    ck_assert_int_eq(scene_try(&scene, "{" WALL ", 'job': '1', 'to': %ld}", EPOCH + 600), -ENODATA);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'span', 'event': 'moon'}"), -EINVAL);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'jobs', 'event': 'wall'}"), -EINVAL);
    ck_assert_int_eq(scene_try(&scene, "{" WALL ", 'by': 'job'}"), -EINVAL);
}

TEST(a_user_sees_only_own_threads)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    story_write(&scene);
    scene.viewer = (struct viewer){false, 502};
    scene_ask(&scene, "{" WALL "}");
    ck_assert_uint_eq(scene_stack_samples(&scene, 1002, "fetch;io"), 60);
    ck_assert_uint_eq(profile_total(scene.answer.profile).samples, 60);
    ck_assert_int_eq(scene_try(&scene, "{" WALL ", 'job': '1'}"), -ENODATA);
    scene.viewer.uid = 503;
    ck_assert_int_eq(scene_try(&scene, "{" WALL "}"), -ENODATA);
}

TEST(a_job_too_small_to_be_listed_keeps_its_waits)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job jobs[70];
    for (int i = 0; i < 70; i++)
        jobs[i] = scene_job(&scene, i + 1, 500);
    for (int window = 0; window < 3; window++) {
        for (int i = 0; i < 70; i++)
            scene_use(&scene, &jobs[i], i);
        scene_wait(&scene, jobs[0].run, "borrow", "lock");
        scene_store(&scene);
    }
    scene_ask(&scene, "{" WALL ", 'job': '1', 'from': %ld}", EPOCH + scene.interval);
    ck_assert_uint_eq(scene_stack_samples(&scene, 1001, "borrow;lock"), 2);
}

TEST(they_stay_under_the_cap_and_give_their_names_back)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    for (int i = 0; i < 60; i++) {
        struct job job = scene_job(&scene, i + 1, 500);
        scene_use(&scene, &job, 0);
        for (int stack = 0; stack < 100; stack++) {
            char name[160];
            snprintf(name, sizeof name, "wait_%d_%0120d", i, stack);
            scene_wait(&scene, job.run, name, "lock");
        }
        scene_store(&scene);
        ck_assert_int_le(format_bytes_on_disk(FILE_NAME), MEGABYTE);
    }
    ck_assert_int_eq(scene_try(&scene, "{" WALL ", 'job': '1'}"), -ENODATA);
    scene_ask(&scene, "{'request': 'job', 'job': '1'}");
    scene_ask(&scene, "{" WALL ", 'job': '60'}");
    ck_assert_uint_eq(profile_total(scene.answer.profile).samples, 100);
    scene.interval = 100 * DAY;
    scene_pass(&scene, 30);
    ck_assert_int_eq(scene_sql("SELECT count(*) FROM wall"), 0);
    ck_assert_int_eq(scene_sql("SELECT count(*) FROM names WHERE text LIKE 'wait%'"), 0);
}

TEST(the_threads_of_an_applications_containers_add_up)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    struct job jobs[] = {scene_job(&scene, 1, 500), scene_job(&scene, 2, 500)};
    for (int i = 0; i < 2; i++) {
        snprintf(jobs[i].id, sizeof jobs[i].id, "container_1_0001_01_00000%d", i + 1);
        TEXT_COPY(jobs[i].alias, "application_1_0001");
        TEXT_COPY(jobs[i].scheduler, "yarn");
    }
    for (int window = 0; window < 4; window++) {
        for (int i = 0; i < 2; i++) {
            scene_use(&scene, &jobs[i], 1);
            scene_wait(&scene, jobs[i].run, "fetch", "io");
        }
        scene_store(&scene);
    }
    scene_ask(&scene, "{" WALL ", 'job': 'application_1_0001'}");
    ck_assert_double_eq_tol(threads_of(&scene), 2, 1e-9);
    scene_ask(&scene, "{" WALL ", 'job': 'application_1_0001', 'from': %ld}",
              EPOCH + scene.interval);
    ck_assert_double_eq_tol(threads_of(&scene), 2, 1e-9);
}
