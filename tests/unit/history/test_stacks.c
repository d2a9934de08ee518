/* Whole stacks, events and builds, from a window to an answer. */
#include <stdio.h>

#include "history/tables/names.h"
#include "tests/unit/history/scene.h"

#define DEEP "main;a;b;c;d;e;f;g;h;i;j;k;l;m;n;o;p;q;r;s;t;u;v;w;x;y;z"

/* Of a span, of the same time in a roll-up, and of the job. */
static const char *const askings[] = {
    "{'request': 'span', 'from': 1700006400, 'to': 1700006401, 'limit': 1000, 'profile': true}",
    "{'request': 'span', 'limit': 1000, 'profile': true}",
    "{'request': 'span', 'job': '1', 'limit': 1000, 'profile': true}",
};

static void windows_roll_up(struct scene *scene)
{
    scene->now += 900;
    scene_pass(scene, 2);
}

/* The least cap has room for about 300 stacks. */
static void cold_stacks_plant(struct scene *scene, uint64_t run, int count, int leaves)
{
    for (int i = 0; i < count; i++) {
        char path[64];
        snprintf(path, sizeof path, "@solve;main;caller%d;helper;leaf%d", i, i % leaves);
        scene_sample(scene, run, path, 1);
    }
}

TEST(cold_stacks_keep_their_phase_and_leaf)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    scene_use(&scene, &job, 1);
    cold_stacks_plant(&scene, job.run, 400, 10);
    scene_sample(&scene, job.run, DEEP, 2);
    scene_store(&scene);
    windows_roll_up(&scene);
    for (size_t i = 0; i < ARRAY_SIZE(askings); i++) {
        scene_ask(&scene, "%s", askings[i]);
        ck_assert_uint_eq(scene_stack_samples(&scene, job.run, DEEP), 2);
        ck_assert_uint_gt(
            scene_stack_samples(&scene, job.run, "@solve;" FRAME_CALLERS_NOT_KEPT ";leaf7"), 20);
        ck_assert_double_eq(scene_samples(&scene, "window.hot", "leaf7"), 40);
        ck_assert_uint_eq(profile_overflow(scene.answer.profile).samples, 0);
        ck_assert_uint_eq(profile_total(scene.answer.profile).weight, 402000);
    }
}

TEST(only_the_coldest_functions_become_overflow)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    scene_use(&scene, &job, 1);
    cold_stacks_plant(&scene, job.run, 500, 450); /* so the first 50 have two samples */
    scene_store(&scene);
    scene_ask(&scene, "%s", askings[0]);
    ck_assert_double_eq(scene_samples(&scene, "window.hot", "leaf49"), 2);
    ck_assert_uint_gt(profile_overflow(scene.answer.profile).samples, 0);
    ck_assert_double_eq(scene_samples(&scene, "window.hot", NULL), 500);
    ck_assert_int_lt(profile_stack_count(scene.answer.profile), 330);
}

TEST(leaves_have_the_first_claim_on_room_for_names)
{
    SCENE(scene, NULL, MEGABYTE);
    for (int i = 0; i < 20; i++) {
        char path[PROFILE_MAX_NAME];
        snprintf(path, sizeof path, "@solve;%04000d;leaf%d", i, i);
        scene_sample(&scene, RUN_SYSTEM, path, 100 - i);
    }
    scene_store(&scene);
    scene_ask(&scene, "%s", askings[0]);
    const char *path = "@solve;" FRAME_CALLERS_NOT_KEPT ";leaf19";
    ck_assert_uint_eq(scene_stack_samples(&scene, RUN_SYSTEM, path), 81);
}

TEST(an_answer_with_more_names_than_a_profile_holds_keeps_its_leaves)
{
    SCENE(scene, NULL, 64 * MEGABYTE);
    for (int i = 0; i < 300; i++) {
        char path[PROFILE_MAX_NAME];
        snprintf(path, sizeof path, "%04000d;leaf%d", i, i % 3);
        scene_sample(&scene, RUN_SYSTEM, path, 1);
        if (i % 150 == 149)
            scene_store(&scene);
    }
    scene_ask(&scene, "%s", askings[1]);
    assert_size(&scene, "window.hot", 3);
    ck_assert_double_eq(scene_samples(&scene, "window.hot", "leaf2"), 100);
}

TEST(a_profile_keeps_runs_apart_and_hides_other_users_whole)
{
    SCENE(scene, NULL, MEGABYTE);
    for (int i = 1; i <= 3; i++) {
        struct job job = scene_job(&scene, i, i == 3 ? 501 : 500);
        scene_use(&scene, &job, 1);
        scene_sample(&scene, job.run, i == 3 ? "@secret;main;solve" : "main;solve", i);
        scene_build(&scene, job.run, i == 3 ? "/secret" : "/solver", i);
    }
    scene_store(&scene);
    scene_ask(&scene, "%s", askings[1]);
    ck_assert_uint_eq(scene_stack_samples(&scene, 1003, "@secret;main;solve"), 3);
    scene.viewer = (struct viewer){.uid = 500};
    scene_ask(&scene, "%s", askings[1]);
    ck_assert_uint_eq(scene_stack_samples(&scene, 1001, "main;solve"), 1);
    ck_assert_uint_eq(scene_stack_samples(&scene, 1002, "main;solve"), 2);
    ck_assert_uint_eq(scene_stack_samples(&scene, UINT64_C(1) << 53, "[hidden]"), 3);
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    message_write(json_incref(scene.answer.body), scene.answer.profile, &bytes);
    ck_assert_ptr_null(memmem(bytes.data, bytes.size, "secret", 6));
}

TEST(a_crowd_of_jobs_with_one_program_keeps_its_stacks_whole)
{
    enum {
        JOBS = 800,
        STACKS = 8, /* of 27 frames, so that a copy for each job would make 172,800 */
    };
    SCENE(scene, NULL, 256 * MEGABYTE);
    char path[sizeof DEEP + 16];
    struct job job;
    for (int number = 1; number <= JOBS; number++) {
        job = scene_job(&scene, number, 500);
        scene_use(&scene, &job, 1);
        for (int i = 0; i < STACKS; i++) {
            snprintf(path, sizeof path, "root%d;" DEEP, i);
            scene_sample(&scene, job.run, path, 1);
        }
    }
    scene_store(&scene);
    scene_ask(&scene, "{'request': 'span', 'job': '%d', 'profile': true}", JOBS);
    ck_assert_uint_eq(scene_stack_samples(&scene, job.run, path), 1);
    /* Only the 64 jobs that are listed singly compete for the window's room. */
    scene_ask(&scene, "%s", askings[0]);
    struct tally cut_off;
    ck_assert_int_eq(profile_cut_off(scene.answer.profile, &cut_off), 0);
    ck_assert_uint_le(cut_off.samples, 64 * (uint64_t)STACKS);
    ck_assert_uint_eq(profile_total(scene.answer.profile).samples, JOBS * (uint64_t)STACKS);
}

TEST(weights_of_different_events_are_never_added)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    const struct sampled_event events[] = {{"cycles", false}, {"cpu-clock", true}};
    for (int i = 0; i < 3; i++) {
        scene_use(&scene, &job, 1);
        scene_sample(&scene, job.run, "main;solve", 5);
        profile_set_event(scene.window->profile, &events[i % 2]);
        scene_store(&scene);
    }
    windows_roll_up(&scene);
    for (size_t i = 0; i < ARRAY_SIZE(askings); i++) {
        scene_ask(&scene, "%s", askings[i]);
        ck_assert_str_eq(profile_event(scene.answer.profile)->name, i ? "[mixed]" : "cycles");
        ck_assert(!profile_event(scene.answer.profile)->is_time);
        ck_assert_uint_eq(profile_total(scene.answer.profile).weight, i ? 15 : 5000);
        ck_assert_int_eq(json_is_true(scene_at(&scene, "window.mixed_events")), i > 0);
    }
}

TEST(a_full_file_thins_old_jobs_before_it_drops_anything)
{
    SCENE(scene, NULL, 4 * MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    job.end = job.start + 30;
    scene_use(&scene, &job, 1);
    cold_stacks_plant(&scene, job.run, 300, 10);
    scene_store(&scene);
    /* Its counts do not compress, so that thinning it frees a page. */
    struct job noisy = scene_job(&scene, 2, 500);
    noisy.end = noisy.start + 30;
    scene_use(&scene, &noisy, 1);
    for (uint64_t i = 0, seed = 1; i < 1200; i++) {
        char path[16];
        snprintf(path, sizeof path, "f%lu;g%lu", i / 40, i % 40);
        scene_sample(&scene, noisy.run, path, 1 + unit_random(&seed) % 100);
        struct profile *profile = scene.window->profile;
        struct portion noise = profile_portion(profile, profile_portion_count(profile) - 1);
        noise.tally = (struct tally){0, unit_random(&seed) >> 12};
        profile_add_portion(profile, noise);
    }
    scene_store(&scene);
    scene.interval = 40 * DAY;
    scene_pass(&scene, 2);
    scene_ask(&scene, "%s", askings[2]);
    ck_assert_int_gt(profile_stack_count(scene.answer.profile), 900);

    scene_squeeze(&scene);
    scene_ask(&scene, "%s", askings[2]);
    ck_assert_int_le(profile_stack_count(scene.answer.profile), 257);
    ck_assert_double_eq(scene_samples(&scene, "window.hot", "leaf7"), 30);
    ck_assert_uint_eq(store_measure(scene.store).dropped, 0);
}

TEST(jobs_share_a_build_and_it_goes_with_the_last)
{
    SCENE(scene, FILE_NAME, 4 * MEGABYTE);
    for (int i = 0; i < 100; i++) {
        struct job job = scene_job(&scene, i, 500);
        job.end = job.start + 30;
        scene_use(&scene, &job, 1);
        scene_build(&scene, job.run, "/opt/my solver", 7);
    }
    scene_store(&scene);
    const char *entries = "SELECT count(*) FROM names WHERE text LIKE '%c0ffee%'";
    ck_assert_int_eq(scene_sql(entries), 1);
    scene_ask(&scene, "{'request': 'job', 'job': '99'}");
    CLEANUP(free) char *builds = json_dumps(scene_at(&scene, "job.builds"), JSON_COMPACT);
    ck_assert_str_eq(builds, "[{\"path\":\"/opt/my solver\",\"build_id\":\"c0ffee\","
                             "\"size_bytes\":4096,\"modified_ns\":1700006400000000001,"
                             "\"in_other_root\":true,\"samples\":7}]");
    scene.interval = 100 * DAY;
    scene_pass(&scene, 20);
    ck_assert_int_eq(scene_sql(entries), 0);
}

TEST(a_run_keeps_its_most_sampled_builds_and_one_that_starts_late)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    for (int i = 1; i <= 10; i++)
        scene_build(&scene, job.run, (char[]){'/', (char)('a' + i), 0}, 10 * i);
    for (int i = 0; i < 21; i++) {
        scene_use(&scene, &job, 1);
        if (i > 0)
            scene_build(&scene, job.run, "/late", 6);
        scene_store(&scene);
    }
    scene_ask(&scene, "{'request': 'span', 'job': '1', 'to': %ld}", EPOCH + 60);
    assert_size(&scene, "window.builds", 8);
    assert_text(&scene, "window.builds.0.path", "/late");
    assert_number(&scene, "window.builds.0.samples", 120);
    assert_number(&scene, "window.builds.7.samples", 40);
    assert_number(&scene, "window.other_builds_samples", 10 + 20 + 30);
}
