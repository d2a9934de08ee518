/* scene_store() checks the size after every window. */
#include <stdio.h>

#include "tests/unit/history/scene.h"

struct crowd {
    int jobs; /* at once */
    int frames;
    int name_bytes;
    bool is_brief; /* each job lasts one window */
};

/* Every function name is new. */
static void crowd_run(struct scene *scene, struct crowd crowd, int windows)
{
    for (int window = 0; window < windows; window++) {
        uint64_t seed = (uint64_t)scene->now;
        int number = (int)((scene->now - EPOCH) / scene->interval);
        int first = crowd.is_brief ? number * crowd.jobs : 0;
        for (int i = 0; i < crowd.jobs; i++) {
            struct job job = scene_job(scene, first + i, 500);
            job.end = crowd.is_brief ? job.start + 30 : 0;
            scene_use(scene, &job, 1 + (double)(unit_random(&seed) % 1000) / 1000);
        }
        for (int i = 0; i < crowd.frames; i++) {
            char name[PROFILE_MAX_NAME];
            snprintf(name, sizeof name, "f%0*lx", crowd.name_bytes, unit_random(&seed));
            scene_sample(scene, 1000 + first + i % crowd.jobs, name, 1);
        }
        scene_store(scene);
    }
}

static const struct {
    struct crowd crowd;
    int windows;
    const char *path;
} pressures[] = {
    {{2, 40, 100, false}, 120, FILE_NAME},   {{2, 100, 4000, false}, 40, FILE_NAME},
    {{1000, 1000, 20, false}, 6, FILE_NAME}, {{150, 150, 20, true}, 20, FILE_NAME},
    {{150, 150, 20, true}, 20, NULL},
};

TEST_LOOP(the_least_cap_holds_and_the_node_keeps_its_sums, ARRAY_SIZE(pressures))
{
    SCENE(scene, pressures[_i].path, MEGABYTE);
    int windows = pressures[_i].windows;
    struct crowd crowd = pressures[_i].crowd;
    crowd_run(&scene, crowd, windows);
    ck_assert_uint_gt(store_measure(scene.store).dropped, 0);
    scene_ask(&scene, "{'request': 'span', 'by': 'job', 'limit': 1000}");
    assert_number(&scene, "window.metrics.page_faults.value", 60 * windows);
    ck_assert_double_eq(scene_samples(&scene, "window.hot", NULL), windows * crowd.frames);
}

TEST(the_widest_catalogue_fits_the_least_cap)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct catalogue *catalogue = scene.node_catalogue;
    size_t first = catalogue->count;
    while (catalogue->count < CATALOGUE_MAX_METRICS) {
        char name[16];
        snprintf(name, sizeof name, "m%zu", catalogue->count);
        catalogue_add(catalogue, &(struct metric){name, METRIC_GAUGE, "site", "", "", ""}, NULL);
    }
    uint64_t seed = 1;
    scene.interval = 450;
    for (int window = 0; window < 80; window++) {
        for (size_t i = first; i < catalogue->count; i++)
            scene_window(&scene)->readings[i].value =
                value_make(VALUE_SCALED, (double)unit_random(&seed), 1.0 / (double)(i + 7));
        crowd_run(&scene, (struct crowd){20, 100, 100, false}, 1);
    }
    scene_ask(&scene, "{'request': 'span'}");
    assert_number(&scene, "window.seconds", 80 * 450);
    assert_size(&scene, "catalogue", CATALOGUE_MAX_METRICS - 4);
}

TEST(details_go_before_jobs_and_days)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    scene.interval = DAY / 2;
    crowd_run(&scene, (struct crowd){1, 40, 100, true}, 200);
    ck_assert_int_eq(store_measure(scene.store).first, EPOCH);
    scene_ask(&scene, "{'request': 'job', 'job': '0'}");
    assert_text(&scene, "job.metrics.cpu_seconds.state", "exact");
    assert_size(&scene, "job.hot", 1);
    ck_assert_double_eq(scene_samples(&scene, "job.hot", FRAME_OVERFLOW), 40);
    scene_ask(&scene, "{'request': 'job', 'job': '199', 'limit': 100}");
    assert_size(&scene, "job.hot", 40);
    scene_ask(&scene, "{'request': 'span', 'by': 'job'}");
    assert_text(&scene, "window.metrics.cpu_seconds.state", "exact");
    assert_text(&scene, "system.metrics.cpu_seconds.state", "estimated");
    assert_text(&scene, "other_jobs.metrics.cpu_seconds.state", "estimated");
}

TEST(a_lowered_cap_holds_from_the_opening_on)
{
    SCENE(scene, FILE_NAME, 64 * MEGABYTE);
    struct crowd crowd = {400, 800, 200, false};
    crowd_run(&scene, crowd, 10);
    scene_reopen(&scene);
    ck_assert_int_gt(store_measure(scene.store).bytes, 2 * MEGABYTE);
    scene.options.max_bytes = MEGABYTE;
    scene_reopen(&scene);
    ck_assert_int_le(store_measure(scene.store).bytes, MEGABYTE);
    ck_assert_uint_gt(store_measure(scene.store).dropped, 0);
    crowd_run(&scene, crowd, 3);
    scene_ask(&scene, "{'request': 'span'}");
    assert_number(&scene, "window.seconds", 13 * 60);
}

TEST(a_name_is_stored_once_and_goes_with_its_last_use)
{
    SCENE(scene, FILE_NAME, 16 * MEGABYTE);
    for (int i = 0; i < 40; i++) {
        struct job job = scene_job(&scene, i, 500);
        scene_use(&scene, &job, 1);
        scene_sample(&scene, job.run, "main;solve", 1);
        scene_store(&scene);
    }
    const char *names = "SELECT count(*) FROM names WHERE text IN ('main', 'solve', 'solver')";
    ck_assert_int_eq(scene_sql(names), 3);
    scene.interval = 10 * DAY;
    scene_pass(&scene, 85);
    ck_assert_int_eq(scene_sql(names), 0);
    ck_assert_int_eq(scene_sql("SELECT count(*) FROM runs"), 0);
    scene_sample(&scene, RUN_SYSTEM, "solve", 1);
    scene_store(&scene);
    scene_ask(&scene, "{'request': 'span'}");
    assert_text(&scene, "window.hot.0.function", "solve");
}
