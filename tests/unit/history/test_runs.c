#include <stdio.h>

#include "base/text.h"
#include "tests/unit/history/scene.h"

static void run_for(struct scene *scene, struct job *job, int windows, double cpu_seconds)
{
    for (int i = 0; i < windows; i++) {
        scene_use(scene, job, cpu_seconds);
        if (cpu_seconds > 0)
            scene_sample(scene, job->run, "main;solve", 10);
        scene_store(scene);
    }
}

TEST_LOOP(a_job_is_whole_long_after_its_windows_are_gone, 2)
{
    SCENE(scene, _i ? FILE_NAME : NULL, 8 * MEGABYTE);
    struct job job = scene_job(&scene, 7, 500);
    job.start += 15;
    run_for(&scene, &job, 40, 30);
    job.end = (double)scene.now + 20;
    run_for(&scene, &job, 1, 5);
    scene.interval = DAY;
    scene_pass(&scene, 60);

    scene_ask(&scene, "{'request': 'job', 'job': '7', 'profile': true}");
    assert_text(&scene, "job.state", "ended");
    assert_text(&scene, "job.user", "user500");
    assert_number(&scene, "job.seconds", 40 * 60 + 5);
    assert_number(&scene, "job.gap_seconds", 0);
    assert_number(&scene, "job.metrics.cpu_seconds.value", 1205);
    assert_text(&scene, "job.metrics.cpu_seconds.state", "exact");
    assert_text(&scene, "job.hot.0.function", "solve");
    assert_number(&scene, "job.hot.0.samples", 410);
    assert_size(&scene, "catalogue", 4);
    const struct profile *profile = scene.answer.profile;
    int caller = profile_stack_caller(profile, profile_stack_count(profile) - 1);
    ck_assert_str_eq(profile_stack_frame(profile, caller).function, "main");
}

TEST(a_ratio_is_that_of_the_sums_and_idle_windows_lower_nothing)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 7, 500);
    window_set(scene_use(&scene, &job, 30), "ipc", value_exact(1));
    scene_store(&scene);
    run_for(&scene, &job, 8, 0);
    window_set(scene_use(&scene, &job, 10), "ipc", value_make(VALUE_SCALED, 3, 0.5));
    scene_store(&scene);

    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_number(&scene, "job.metrics.ipc.value", 1.5);
    assert_text(&scene, "job.metrics.ipc.state", "scaled");
    assert_number(&scene, "job.metrics.ipc.coverage", 0.75);
    assert_number(&scene, "job.metrics.flops.value", 100.0 * 40 / 600);
    assert_text(&scene, "job.metrics.flops.state", "exact");
}

TEST(an_idle_job_is_not_written_again_and_still_has_its_time)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job job = scene_job(&scene, 7, 500);
    run_for(&scene, &job, 20, 0);
    ck_assert_int_eq(scene_sql("SELECT job_clock FROM runs"), 60 * 1000 * 1000);
    scene_reopen(&scene);
    window_set(scene_use(&scene, &job, 0), "page_faults", value_missing(VALUE_PAUSED));
    scene_store(&scene);
    run_for(&scene, &job, 4, 0);

    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_number(&scene, "job.seconds", 25 * 60);
    assert_text(&scene, "job.metrics.cpu_seconds.state", "exact");
    assert_text(&scene, "job.metrics.ipc.state", "undefined");
    assert_text(&scene, "job.metrics.page_faults.state", "estimated");
    assert_number(&scene, "job.metrics.page_faults.coverage", 24.0 / 25);
}

TEST(a_job_carries_on_after_a_restart_with_the_gap_stated)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job job = scene_job(&scene, 7, 500);
    run_for(&scene, &job, 2, 30);
    scene_reopen(&scene);
    CLEANUP(free) struct job *running = NULL;
    size_t count;
    assert_ok(store_list_running(scene.store, &running, &count, &scene.err), &scene.err);
    ck_assert_uint_eq(count, 1);
    ck_assert_uint_eq(running[0].mark, job.mark);
    scene.now += 120;
    run_for(&scene, &running[0], 4, 30);

    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_number(&scene, "job.gap_seconds", 120);
    assert_number(&scene, "job.metrics.cpu_seconds.value", 180);
    assert_text(&scene, "job.metrics.cpu_seconds.state", "estimated");
    assert_number(&scene, "job.metrics.cpu_seconds.coverage", 0.75);
    assert_size(&scene, "other_runs", 0);
}

TEST(a_job_that_ended_unseen_ends_where_it_was_last_seen_and_may_run_again)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 7, 500);
    run_for(&scene, &job, 3, 0);
    scene_window(&scene);
    CLEANUP(window_release) struct window *no_jobs = TAKE(scene.window);
    assert_ok(store_append(scene.store, no_jobs, &scene.err), &scene.err);
    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_text(&scene, "job.state", "running");
    scene.now += 600;
    scene_pass(&scene, 2);
    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_number(&scene, "job.end", EPOCH + 180);
    assert_text(&scene, "job.metrics.cpu_seconds.state", "estimated");
    assert_number(&scene, "job.seconds", 180);

    run_for(&scene, &job, 1, 0);
    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_text(&scene, "job.state", "running");
    assert_number(&scene, "job.seconds", 240);
}

TEST(later_windows_improve_who_a_job_is)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 5, 500);
    run_for(&scene, &job, 3, 0);
    TEXT_COPY(job.id, "4_1");
    TEXT_COPY(job.alias, "5");
    TEXT_COPY(job.name, "'); DROP TABLE runs; --");
    job.start += 100;
    run_for(&scene, &job, 1, 0);
    const char *spellings[] = {"4_1", "5", "slurm:4_1", "slurm:5"};
    for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
        scene_ask(&scene, "{'request': 'job', 'job': '%s'}", spellings[i]);
        assert_text(&scene, "job.id", "4_1");
        assert_text(&scene, "job.name", job.name);
        assert_number(&scene, "job.start", EPOCH);
    }
    ck_assert_int_eq(scene_try(&scene, "{'request': 'job', 'job': 'pbs:5'}"), -ENODATA);
}

TEST(no_job_can_pose_as_another)
{
    SCENE(scene, NULL, MEGABYTE);
    for (int i = 0; i < 4; i++) {
        struct job job = scene_job(&scene, 7, 500 + i);
        job.run += i;
        job.is_by_environment = i == 2;
        if (i == 3) {
            TEXT_COPY(job.id, "9_1");
            TEXT_COPY(job.alias, "7");
        }
        run_for(&scene, &job, 1, 1);
    }
    scene_ask(&scene, "{'request': 'job', 'job': '7'}");
    assert_number(&scene, "job.uid", 501);
    assert_size(&scene, "other_runs", 3);
    ck_assert_ptr_null(scene_at(&scene, "other_runs.0.metrics"));
    scene_ask(&scene, "{'request': 'job', 'job': '7', 'run': 1007}");
    assert_number(&scene, "job.uid", 500);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'job', 'job': '8', 'run': 1007}"), -ENODATA);
}

TEST(jobs_are_listed_in_order_and_filtered)
{
    SCENE(scene, NULL, MEGABYTE);
    for (int i = 1; i <= 4; i++) {
        struct job job = scene_job(&scene, i, 500 + i % 2);
        job.end = i > 2 ? 0 : job.start + 10 * i;
        scene_use(&scene, &job, i);
    }
    scene_store(&scene);
    scene_ask(&scene, "{'request': 'jobs', 'limit': 3}");
    assert_text(&scene, "jobs.0.id", "4");
    assert_text(&scene, "jobs.1.id", "3");
    assert_text(&scene, "jobs.2.id", "2");
    assert_number(&scene, "more", 1);
    scene_ask(&scene, "{'request': 'jobs', 'state': 'ended', 'user': 'user501'}");
    assert_size(&scene, "jobs", 1);
    assert_text(&scene, "jobs.0.id", "1");
    scene_ask(&scene, "{'request': 'jobs', 'user': '500'}");
    assert_size(&scene, "jobs", 2);
    scene_ask(&scene, "{'request': 'jobs', 'from': %ld}", EPOCH + 15);
    assert_size(&scene, "jobs", 3);
    scene_ask(&scene, "{'request': 'jobs', 'scheduler': 'pbs'}");
    assert_size(&scene, "jobs", 0);
}

TEST(a_function_that_turns_hot_late_gets_its_place)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 7, 500);
    for (int window = 0; window < 30; window++) {
        scene_use(&scene, &job, 60);
        for (int i = 0; i < 400 && window == 0; i++) {
            char name[32];
            snprintf(name, sizeof name, "early_%d", i);
            scene_sample(&scene, job.run, name, 100);
        }
        scene_sample(&scene, job.run, "late", window ? 10 : 0);
        scene_store(&scene);
    }
    scene_ask(&scene, "{'request': 'job', 'job': '7', 'limit': 1000}");
    ck_assert_double_eq(scene_samples(&scene, "job.hot", "late"), 290);
    ck_assert_double_gt(scene_samples(&scene, "job.hot", FRAME_OVERFLOW), 0);
    ck_assert_double_eq(scene_samples(&scene, "job.hot", NULL), 40290);
}
