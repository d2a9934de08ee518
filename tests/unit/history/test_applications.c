#include <stdio.h>

#include "base/text.h"
#include "history/answers/selection.h"
#include "tests/unit/history/scene.h"

static struct job container(const struct scene *scene, int application, int number, uid_t uid)
{
    struct job job = scene_job(scene, 100 * application + number, uid);
    TEXT_COPY(job.scheduler, "yarn");
    snprintf(job.id, sizeof job.id, "container_14_%04d_01_%06d", application, number);
    snprintf(job.alias, sizeof job.alias, "application_14_%04d", application);
    return job;
}

static void use(struct scene *scene, struct job *job, double cpu_seconds, const char *stack,
                bool ends)
{
    job->end = ends ? (double)(scene->now + scene->interval) : 0;
    window_set(scene_use(scene, job, cpu_seconds), "ipc", value_exact(cpu_seconds / 30));
    scene_sample(scene, job->run, stack, (uint64_t)cpu_seconds);
}

/* Two maps side by side, the second a minute late; two minutes of nothing; then a reduce. */
static void application_play(struct scene *scene)
{
    struct job other = scene_job(scene, 7, 600);
    struct job first = container(scene, 1, 1, 500);
    use(scene, &first, 30, "main;map", false);
    use(scene, &other, 100, "main;solve", true);
    scene_store(scene);
    struct job second = container(scene, 1, 2, 500);
    use(scene, &first, 30, "main;map", true);
    use(scene, &second, 60, "main;map", true);
    scene_store(scene);
    scene_pass(scene, 2);
    struct job third = container(scene, 1, 3, 500);
    use(scene, &third, 15, "main;reduce", false);
    scene_store(scene);
}

TEST(an_application_is_the_sum_of_its_containers_over_the_time_that_any_ran)
{
    SCENE(scene, NULL, MEGABYTE);
    application_play(&scene);
    scene_ask(&scene, "{'request': 'job', 'job': 'yarn:application_14_0001', 'profile': true}");
    assert_text(&scene, "job.id", "application_14_0001");
    assert_text(&scene, "job.state", "running");
    assert_number(&scene, "job.start", EPOCH);
    assert_number(&scene, "job.seconds", 180);
    assert_number(&scene, "job.gap_seconds", 0);
    assert_number(&scene, "job.metrics.cpu_seconds.value", 135);
    assert_text(&scene, "job.metrics.cpu_seconds.state", "exact");
    assert_number(&scene, "job.metrics.ipc.value", (60 * 1 + 60 * 2 + 15 * 0.5) / 135);
    assert_number(&scene, "job.metrics.flops.value", 100.0 * 135 / 180);
    assert_number(&scene, "job.container_count", 3);
    assert_text(&scene, "job.containers.2.id", "container_14_0001_01_000003");
    assert_size(&scene, "other_runs", 0);
    uint64_t run = (uint64_t)scene_number(&scene, "job.run");
    ck_assert_uint_eq(scene_stack_samples(&scene, run, "main;map"), 120);
    ck_assert_uint_eq(scene_stack_samples(&scene, run, "main;reduce"), 15);

    scene_ask(&scene, "{'request': 'job', 'job': 'container_14_0001_01_000002'}");
    assert_number(&scene, "job.metrics.cpu_seconds.value", 60);
    ck_assert_ptr_null(scene_at(&scene, "job.containers"));
}

TEST(a_part_of_an_application_and_its_series_add_up_the_containers)
{
    SCENE(scene, NULL, MEGABYTE);
    application_play(&scene);
    scene_ask(&scene, "{'request': 'span', 'job': 'application_14_0001', 'from': %d, 'to': %d}",
              (int)EPOCH + 60, (int)EPOCH + 120);
    assert_number(&scene, "window.seconds", 60);
    assert_number(&scene, "window.metrics.cpu_seconds.value", 90);
    assert_number(&scene, "window.metrics.flops.value", 100.0 * 90 / 60);
    assert_number(&scene, "window.hot.0.samples", 90);

    scene_ask(&scene, "{'request': 'series', 'job': 'application_14_0001', 'name': 'cpu_seconds'}");
    assert_size(&scene, "points", 3);
    assert_number(&scene, "points.1.value", 90);
    assert_number(&scene, "points.1.seconds", 60);
    assert_text(&scene, "points.1.state", "exact");
    assert_number(&scene, "points.2.value", 15);

    ck_assert_int_eq(
        scene_try(&scene, "{'request': 'span', 'job': 'application_14_0001', 'from': %d, 'to': %d}",
                  (int)EPOCH + 130, (int)EPOCH + 170),
        -ENODATA);
}

TEST(lists_have_one_row_for_an_application)
{
    SCENE(scene, NULL, MEGABYTE);
    application_play(&scene);
    scene_ask(&scene, "{'request': 'jobs'}");
    assert_size(&scene, "jobs", 2);
    assert_text(&scene, "jobs.0.id", "application_14_0001");
    assert_number(&scene, "jobs.0.metrics.cpu_seconds.value", 135);
    assert_number(&scene, "more", 0);
    scene_ask(&scene, "{'request': 'jobs', 'limit': 1}");
    assert_number(&scene, "more", 1);
    scene_ask(&scene, "{'request': 'jobs', 'state': 'ended'}");
    assert_size(&scene, "jobs", 1);
    assert_number(&scene, "more", 0);
    scene_ask(&scene, "{'request': 'jobs', 'containers': true}");
    assert_size(&scene, "jobs", 4);

    scene_ask(&scene, "{'request': 'span', 'by': 'job'}");
    assert_size(&scene, "jobs", 2);
    assert_text(&scene, "jobs.0.id", "application_14_0001");
    assert_number(&scene, "jobs.0.metrics.cpu_seconds.value", 135);
    assert_text(&scene, "jobs.0.metrics.cpu_seconds.state", "exact");
    assert_text(&scene, "window.hot.0.function", "application_14_0001");
    assert_number(&scene, "window.hot.0.samples", 135);
}

TEST(an_application_with_too_many_containers_does_not_cost_the_list_of_jobs)
{
    SCENE(scene, NULL, 64 * MEGABYTE);
    application_play(&scene);
    char *sql = sqlite3_mprintf(
        "WITH RECURSIVE copy(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM copy WHERE n < %d)"
        " INSERT INTO runs (run, scheduler, id, alias, uid, by_environment, start, stop, sums)"
        " SELECT 1000000 + n, scheduler, 'c' || n, alias, uid, 0, start, start + 1, sums"
        " FROM copy, runs WHERE id = 'container_14_0001_01_000001'",
        SELECTION_MAX_CONTAINERS);
    ck_assert_int_eq(sqlite3_exec(scene_connection(&scene), sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_free(sql);

    scene_ask(&scene, "{'request': 'jobs', 'limit': 4}");
    assert_text(&scene, "jobs.0.id", "container_14_0001_01_000003");
    assert_text(&scene, "jobs.3.id", "7");
    assert_number(&scene, "more", SELECTION_MAX_CONTAINERS);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'job', 'job': 'application_14_0001'}"),
                     -EINVAL);
}

TEST(a_claimed_application_does_not_move_the_real_one_up_the_list)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job forged = container(&scene, 1, 9, 666);
    forged.is_by_environment = true;
    struct job real = container(&scene, 1, 1, 500);
    struct job other = scene_job(&scene, 7, 600);
    use(&scene, &forged, 30, "main;forged", false);
    use(&scene, &real, 40, "main;map", false);
    use(&scene, &other, 50, "main;solve", false);
    scene_store(&scene);
    scene_ask(&scene, "{'request': 'jobs'}");
    assert_size(&scene, "jobs", 3);
    assert_text(&scene, "jobs.0.id", "7");
    assert_number(&scene, "jobs.1.metrics.cpu_seconds.value", 40);
}

TEST_LOOP(a_user_cannot_add_to_anothers_application_or_see_it, 2)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job forged = container(&scene, 1, 9, 666);
    forged.is_by_environment = true;
    use(&scene, &forged, 50, "main;forged", true);
    scene_store(&scene);
    struct job real = container(&scene, 1, 1, 500);
    real.is_by_environment = _i;
    use(&scene, &real, 30, "main;map", true);
    scene_store(&scene);

    scene_ask(&scene, "{'request': 'job', 'job': 'application_14_0001'}");
    assert_number(&scene, "job.metrics.cpu_seconds.value", 30);
    assert_size(&scene, "other_runs", 1);
    scene_ask(&scene, "{'request': 'span', 'by': 'job'}");
    assert_size(&scene, "jobs", 2);

    scene.viewer = (struct viewer){.uid = 666};
    scene_ask(&scene, "{'request': 'job', 'job': 'application_14_0001'}");
    assert_number(&scene, "job.metrics.cpu_seconds.value", 50);
    assert_size(&scene, "job.hot", 1);
    assert_size(&scene, "other_runs", 0);
    scene_ask(&scene, "{'request': 'span', 'by': 'job'}");
    assert_size(&scene, "jobs", 1);
    assert_number(&scene, "jobs.0.metrics.cpu_seconds.value", 50);
}
