#include <stdio.h>

#include "tests/unit/history/scene.h"

#define SPAN "{'request': 'span', 'from': %ld, 'to': %ld}"

TEST(a_point_in_time_is_one_window_with_its_texts)
{
    SCENE(scene, NULL, MEGABYTE);
    for (int i = 0; i < 40; i++) {
        scene_window(&scene)->seconds += 0.002;
        scene_store(&scene);
    }
    scene_ask(&scene, SPAN, EPOCH + 120, EPOCH + 120);
    assert_number(&scene, "window.start", EPOCH + 120);
    assert_number(&scene, "window.seconds", 60.002);
    assert_text(&scene, "window.metrics.hot1_frame.value", "solve [solver]");
    assert_number(&scene, "window.metrics.job1_cores.value", 3);

    scene_ask(&scene, SPAN, EPOCH + 120, EPOCH + 181);
    assert_number(&scene, "window.metrics.page_faults.value", 120);
    assert_number(&scene, "window.metrics.jobs_running.value", 2);
    ck_assert_ptr_null(scene_at(&scene, "window.metrics.hot1_frame"));
    ck_assert_ptr_null(scene_at(&scene, "window.metrics.job1_cores"));
    ck_assert_int_eq(scene_try(&scene, SPAN, EPOCH - 60, EPOCH), -ENODATA);
}

TEST(what_was_missing_shows)
{
    SCENE(scene, NULL, MEGABYTE);
    for (int i = 0; i < 40; i++) {
        window_set(scene_window(&scene), "flops", value_missing(VALUE_UNSUPPORTED));
        window_set(scene.window, "ipc", i % 4 ? value_exact(2) : value_missing(VALUE_STARVED));
        scene_store(&scene);
    }
    scene_ask(&scene, "{'request': 'span'}");
    assert_text(&scene, "window.metrics.flops.state", "unsupported");
    assert_text(&scene, "window.metrics.page_faults.state", "exact");
    assert_text(&scene, "window.metrics.ipc.state", "estimated");
    assert_number(&scene, "window.metrics.ipc.value", 2);
    assert_number(&scene, "window.metrics.ipc.coverage", 0.75);
}

/* The hole lies between windows, inside a quarter hour or inside a day. */
TEST_LOOP(a_span_with_a_hole_is_not_whole, 3)
{
    SCENE(scene, NULL, MEGABYTE);
    scene_pass(&scene, 3);
    scene.now += 240;
    scene_pass(&scene, 3);
    scene.now = EPOCH + DAY;
    scene.interval = (int64_t[]){60, DAY / 4, 4 * DAY}[_i];
    scene_pass(&scene, 12);
    scene_ask(&scene, SPAN, EPOCH + 1, EPOCH + 599);
    assert_number(&scene, "window.seconds", 360);
    assert_number(&scene, "window.gap_seconds", 240);
    assert_text(&scene, "window.metrics.page_faults.state", "estimated");
    assert_number(&scene, "window.metrics.page_faults.coverage", 0.6);
}

TEST(each_tier_lasts_its_time)
{
    SCENE(scene, NULL, 32 * MEGABYTE);
    scene.interval = 300;
    scene_pass(&scene, 288);
    const struct {
        int days;
        double seconds;
    } ages[] = {{1, 300}, {3, 900}, {34, 900}, {37, DAY}, {730, DAY}};
    scene.interval = DAY;
    for (size_t i = 0; i < ARRAY_SIZE(ages); i++) {
        while (scene.now < EPOCH + ages[i].days * DAY)
            scene_store(&scene);
        scene_ask(&scene, SPAN, EPOCH + 1000, EPOCH + 1000);
        assert_number(&scene, "window.seconds", ages[i].seconds);
    }
    ck_assert_int_eq(store_measure(scene.store).first, EPOCH);
    scene_pass(&scene, 3);
    ck_assert_int_eq(scene_try(&scene, SPAN, EPOCH + 1000, EPOCH + 1000), -ENODATA);
    ck_assert_uint_eq(store_measure(scene.store).dropped, 0);
}

TEST(a_step_of_the_clock_loses_nothing)
{
    SCENE(scene, NULL, MEGABYTE);
    scene_pass(&scene, 20);
    scene.now += 100 * 365 * DAY;
    scene_pass(&scene, 20);
    scene.now = EPOCH + 600;
    scene_pass(&scene, 20);
    scene_ask(&scene, SPAN, EPOCH, EPOCH);
    assert_number(&scene, "window.seconds", 60);
    scene_ask(&scene, SPAN, EPOCH + 600, EPOCH + 600);
    assert_number(&scene, "window.metrics.page_faults.value", 120);
    scene_ask(&scene, "{'request': 'span'}");
    assert_number(&scene, "window.seconds", 40 * 60);
    scene_ask(&scene, SPAN, EPOCH, EPOCH + 200 * 365 * DAY);
    assert_number(&scene, "window.seconds", 60 * 60);
}

static void three_jobs_run(struct scene *scene, int windows)
{
    struct job jobs[] = {scene_job(scene, 1, 501), scene_job(scene, 2, 502),
                         scene_job(scene, 3, 502)};
    const char *functions[] = {"secret", "mine", "mine_too"};
    for (int window = 0; window < windows; window++) {
        for (int i = 0; i < 3; i++) {
            scene_use(scene, &jobs[i], 30 - 12 * i);
            scene_sample(scene, jobs[i].run, functions[i], 30 - 12 * i);
        }
        scene_sample(scene, RUN_SYSTEM, "kswapd", 6);
        scene_store(scene);
    }
}

TEST(a_span_splits_by_job)
{
    SCENE(scene, NULL, MEGABYTE);
    three_jobs_run(&scene, 50);
    scene_ask(&scene, "{'request': 'span', 'by': 'job', 'limit': 1}");
    assert_size(&scene, "jobs", 1);
    assert_text(&scene, "jobs.0.id", "1");
    assert_number(&scene, "jobs.0.metrics.cpu_seconds.value", 1500);
    assert_number(&scene, "other_jobs.metrics.cpu_seconds.value", 1200);
    assert_text(&scene, "other_jobs.metrics.cpu_seconds.state", "exact");
    assert_number(&scene, "other_jobs.metrics.flops.value", 40);
    assert_number(&scene, "other_jobs.metrics.ipc.value", 2);
    assert_number(&scene, "system.metrics.cpu_seconds.value", 50);
    assert_number(&scene, "unattributed.metrics.cpu_seconds.value", 0);
    assert_text(&scene, "window.hot.0.function", "1");
    assert_text(&scene, "window.hot.0.binary", "slurm");
    assert_number(&scene, "window.hot.0.percent", 50);

    scene_ask(&scene, "{'request': 'span', 'by': 'job'}");
    assert_number(&scene, "other_jobs.metrics.cpu_seconds.value", 0);
    assert_number(&scene, "other_jobs.metrics.flops.value", 0);
    assert_text(&scene, "other_jobs.metrics.ipc.state", "undefined");

    scene_ask(&scene, "{'request': 'span', 'job': '2', 'from': %ld}", EPOCH + 600);
    assert_number(&scene, "window.start", EPOCH + 600);
    assert_number(&scene, "window.metrics.cpu_seconds.value", 40 * 18);
    assert_size(&scene, "window.hot", 1);
    assert_number(&scene, "window.hot.0.samples", 40 * 18);
}

TEST(a_job_that_claims_anothers_id_has_a_hot_row_of_its_own)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job jobs[] = {scene_job(&scene, 1, 501), scene_job(&scene, 1, 502)};
    jobs[1].run++;
    jobs[1].is_by_environment = true;
    for (int i = 0; i < 2; i++) {
        scene_use(&scene, &jobs[i], 30 - 20 * i);
        scene_sample(&scene, jobs[i].run, "solve", 30 - 20 * i);
    }
    scene_store(&scene);
    scene_ask(&scene, "{'request': 'span', 'by': 'job'}");
    assert_text(&scene, "window.hot.0.binary", "slurm");
    assert_number(&scene, "window.hot.0.samples", 30);
    assert_text(&scene, "window.hot.1.binary", "slurm*");
}

static void assert_no_secrets(struct scene *scene)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    message_write(json_incref(scene->answer.body), scene->answer.profile, &bytes);
    const char *secrets[] = {"secret", "kswapd", "user501", "solve [", "\"42\"", "\"1\""};
    for (size_t i = 0; i < ARRAY_SIZE(secrets); i++)
        ck_assert_msg(!memmem(bytes.data, bytes.size, secrets[i], strlen(secrets[i])), "%s in %s",
                      secrets[i], bytes.data);
}

TEST(users_see_only_their_own)
{
    SCENE(scene, NULL, MEGABYTE);
    scene.viewer = (struct viewer){.uid = 502};
    scene_store(&scene);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'job', 'job': '1'}"), -ENODATA);
    struct error absent = scene.err;
    three_jobs_run(&scene, 20);
    const char *kinds[] = {"job", "span", "series"};
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        const char *kind = kinds[i];
        ck_assert_int_eq(scene_try(&scene, "{'request': '%s', 'name': 'ipc', 'run': 1001}", kind),
                         -ENODATA);
        ck_assert_int_eq(scene_try(&scene, "{'request': '%s', 'name': 'ipc', 'job': '1'}", kind),
                         -ENODATA);
        ck_assert_str_eq(scene.err.message, absent.message);
    }
    scene_ask(&scene, "{'request': 'jobs'}");
    assert_size(&scene, "jobs", 2);
    assert_number(&scene, "more", 0);

    scene_ask(&scene, "{'request': 'span', 'profile': true, 'from': %ld}", scene.now - 1);
    assert_no_secrets(&scene);
    assert_text(&scene, "window.metrics.job1_cores.state", "denied");
    assert_text(&scene, "window.metrics.hot1_pct.state", "denied");
    assert_number(&scene, "window.metrics.jobs_running.value", 2);
    assert_text(&scene, "window.hot.0.function", "[hidden]");
    assert_text(&scene, "window.hot.1.function", "mine");
    assert_number(&scene, "window.hot.1.percent", 30);

    scene_ask(&scene, "{'request': 'span', 'by': 'job', 'profile': true}");
    assert_no_secrets(&scene);
    assert_size(&scene, "jobs", 2);
    assert_number(&scene, "other_jobs.metrics.cpu_seconds.value", 600);
    scene_ask(&scene, "{'request': 'series', 'name': 'job1_cores'}");
    assert_text(&scene, "points.0.state", "denied");
    ck_assert(json_is_null(scene_at(&scene, "points.0.max")));

    scene.viewer.uid = 503;
    scene_ask(&scene, "{'request': 'span'}");
    assert_size(&scene, "window.hot", 0);
}

TEST(a_job_with_no_known_user_is_nobodys)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, JOB_NO_UID);
    scene_use(&scene, &job, 1);
    scene_store(&scene);
    scene.viewer = (struct viewer){.uid = JOB_NO_UID};
    ck_assert_int_eq(scene_try(&scene, "{'request': 'job', 'job': '1'}"), -ENODATA);
}

TEST(a_series_keeps_sums_and_extremes)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    for (int i = 0; i < 120; i++) {
        window_set(scene_window(&scene), "page_faults", value_exact(i == 20 ? 600 : 60));
        window_set(scene.window, "ipc", value_exact(i == 20 ? 0.5 : 2));
        scene_store(&scene);
    }
    scene_ask(&scene, "{'request': 'series', 'name': 'perf_page_faults'}");
    assert_text(&scene, "metric.name", "page_faults");
    assert_number(&scene, "step", 60);
    assert_size(&scene, "points", 120);
    assert_number(&scene, "points.20.value", 600);

    scene_ask(&scene, "{'request': 'series', 'name': 'page_faults', 'points': 2}");
    assert_number(&scene, "step", 3600);
    assert_number(&scene, "points.0.seconds", 3600);
    assert_number(&scene, "points.0.value", 3600 + 540);
    assert_number(&scene, "points.0.min", 3600);
    assert_number(&scene, "points.0.max", 36000);
    scene_ask(&scene, "{'request': 'series', 'name': 'ipc', 'points': 1}");
    assert_number(&scene, "points.0.min", 0.5);
    assert_number(&scene, "points.0.value", 2 - 1.5 / 120);

    scene_ask(&scene, "{'request': 'series', 'name': 'hot1_pct', 'points': 10}");
    assert_number(&scene, "step", 60);
    assert_number(&scene, "points.8.start", EPOCH + 119 * 60);
    assert_number(&scene, "points.8.value", 70);

    ck_assert_int_eq(scene_try(&scene, "{'request': 'series', 'name': 'page_fault'}"), -ENODATA);
    assert_contains(scene.err.message, "did you mean \"page_faults\"");
    ck_assert_int_eq(scene_try(&scene, "{'request': 'series', 'name': 'job1_id'}"), -EINVAL);
}

TEST(a_series_of_a_job_has_zeros_where_it_idled)
{
    SCENE(scene, NULL, MEGABYTE);
    scene_pass(&scene, 5);
    struct job job = scene_job(&scene, 1, 500);
    for (int i = 0; i < 20; i++) {
        scene_use(&scene, &job, i < 10 ? 30 : 0);
        scene_store(&scene);
    }
    scene_pass(&scene, 5);
    scene_ask(&scene, "{'request': 'series', 'name': 'cpu_seconds', 'job': '1'}");
    assert_size(&scene, "points", 20);
    assert_number(&scene, "points.0.start", EPOCH + 300);
    assert_number(&scene, "points.9.value", 30);
    assert_number(&scene, "points.19.value", 0);
}

TEST(old_metrics_stay_readable_when_the_catalogue_changes)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    scene_pass(&scene, 20);
    scene_reopen(&scene);
    catalogue_release(scene.node_catalogue);
    scene.node_catalogue = catalogue_create();
    struct metric bus = {"bus", METRIC_COUNT, "site", "Bus", "events", ""};
    catalogue_add(scene.node_catalogue, &bus, NULL);
    for (int i = 0; i < 20; i++) {
        window_set(scene_window(&scene), "bus", value_exact(1));
        scene_store(&scene);
    }
    scene_ask(&scene, "{'request': 'span'}");
    assert_number(&scene, "window.metrics.bus.value", 20);
    assert_number(&scene, "window.metrics.page_faults.value", 1200);
    assert_number(&scene, "window.metrics.page_faults.coverage", 0.5);
    scene_ask(&scene, "{'request': 'series', 'name': 'jobs_running'}");
    assert_size(&scene, "points", 20);
}

TEST_LOOP(recent_windows_count_as_if_they_were_stored, 5)
{
    const char *kinds[] = {"jobs", "job", "span", "series", "span"};
    SCENE(scene, _i < 4 ? FILE_NAME : NULL, MEGABYTE);
    three_jobs_run(&scene, 14);
    struct job job = scene_job(&scene, 9, 500);
    const struct window *recent[3];
    for (size_t i = 0; i < ARRAY_SIZE(recent); i++) {
        scene_use(&scene, &job, 5);
        scene_sample(&scene, job.run, "fresh", 5);
        recent[i] = scene_close(&scene);
    }
    CLEANUP(json_decref)
    json_t *request = json_pack("{ss ss ss*}", "request", kinds[_i], "name", "cpu_seconds", "job",
                                _i == 1 ? "9" : NULL);
    struct question question = {request, scene.viewer, recent, ARRAY_SIZE(recent)};
    CLEANUP(message_deinit) struct message before = {0};
    CLEANUP(message_deinit) struct message after = {0};
    assert_ok(store_answer(scene.store, &question, &before, &scene.err), &scene.err);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'job', 'job': '9'}"), -ENODATA);
    for (size_t i = 0; i < ARRAY_SIZE(recent); i++) {
        assert_ok(store_append(scene.store, recent[i], &scene.err), &scene.err);
        window_release(recent[i]);
    }
    question.recent_count = 0;
    assert_ok(store_answer(scene.store, &question, &after, &scene.err), &scene.err);
    ck_assert(json_equal(before.body, after.body));
}

TEST(bad_requests_are_refused_with_the_cause)
{
    SCENE(scene, NULL, MEGABYTE);
    const char *cases[][2] = {
        {"{}", "\"request\""},
        {"{'request': 'job'}", "\"job\""},
        {"{'request': 'job', 'job': 7}", "\"job\""},
        {"{'request': 'series'}", "\"name\""},
        {"{'request': 'series', 'name': 'ipc', 'points': 0}", "\"points\""},
        {"{'request': 'span', 'from': 5, 'to': 4}", "\"to\""},
        {"{'request': 'span', 'from': 'now'}", "\"from\""},
        {"{'request': 'span', 'by': 'colour'}", "\"by\""},
        {"{'request': 'jobs', 'limit': -1}", "\"limit\""},
        {"{'request': 'jobs', 'state': 'asleep'}", "\"state\""},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        ck_assert_int_eq(scene_try(&scene, "%s", cases[i][0]), -EINVAL);
        assert_contains(scene.err.message, cases[i][1]);
    }
}

TEST(answers_fit_in_a_message)
{
    SCENE(scene, NULL, 256 * MEGABYTE);
    for (int i = 0; i < 1200; i++) {
        struct job job = scene_job(&scene, i, 500);
        memset(job.name, '"', sizeof job.name - 1);
        memset(job.alias, '"', sizeof job.alias - 1);
        memset(job.user, '"', sizeof job.user - 1);
        scene_use(&scene, &job, 1);
        char name[3000] = "";
        memset(name + sprintf(name, "%d", i), '"', 2900);
        scene_sample(&scene, job.run, name, 1);
    }
    scene_store(&scene);
    const char *requests[] = {"'jobs'", "'span'", "'span', 'by': 'job'"};
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        scene_ask(&scene, "{'request': %s, 'limit': 1e18}", requests[i]);
        CLEANUP(buffer_deinit) struct buffer line = {0};
        json_write_line(scene.answer.body, &line);
        ck_assert_uint_gt(line.size, 50000);
        ck_assert_uint_le(line.size, MESSAGE_MAX_LINE_BYTES);
    }
}
