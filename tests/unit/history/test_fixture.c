/*
 * A file of each format that was ever released must stay readable. With PERFGAUGE_SAVE_FIXTURE set
 * to a path, the first test saves there what today's code writes.
 */
#include <stdio.h>

#include "base/text.h"
#include "history/tables/format.h"
#include "host/file.h"
#include "tests/unit/history/scene.h"

static void file_copy(const char *from, const char *to)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    ck_assert_msg(file_read(from, MEGABYTE, &bytes) == 0, "cannot read %s", from);
    FILE *file = fopen(to, "w");
    ck_assert_msg(file, "cannot write %s", to);
    ck_assert_uint_eq(fwrite(bytes.data, 1, bytes.size, file), bytes.size);
    ck_assert_int_eq(fclose(file), 0);
}

#define DEEP_STACK "@setup;main;a;b;c;d;e;f;g;h;i;j;k;l;m;n;o;p;q;r;s;t;u;v;w;x;y;z;solve"

static void finding_plant(struct scene *scene, const struct job *job, bool has_recovered)
{
    struct finding finding = {
        .id = 77,
        .kind = FINDING_FUNCTION,
        .state = has_recovered ? FINDING_RECOVERED : FINDING_OPEN,
        .severity = FINDING_CRITICAL,
        .workload = "wing solver",
        .before = 12.5,
        .after = 75,
        .usual_from = EPOCH - 900,
        .usual_to = EPOCH,
        .since = EPOCH,
        .detected_at = EPOCH + 600,
        .closed_at = has_recovered ? scene->now : 0,
        .job = *job,
        .usual_job = "3",
        .function = "solve",
        .build_before = "decaf",
        .build_after = "c0ffee",
    };
    ck_assert_int_eq(window_add_finding(scene->window, &finding), 0);
}

/* Forty days in twenty windows, with an ended job in the first two and an idle one in them all. */
static void story_write(void)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job solver = scene_job(&scene, 5, 500);
    struct job idler = scene_job(&scene, 6, 501);
    TEXT_COPY(solver.id, "4_1");
    TEXT_COPY(solver.alias, "5");
    TEXT_COPY(solver.name, "wing");
    idler.is_by_environment = true;
    for (int i = 0; i < 20; i++) {
        scene.interval = i < 10 ? 4 * DAY : 300;
        solver.end = i == 1 ? (double)(scene.now + 100) : 0;
        if (i < 2) {
            scene_use(&scene, &solver, 50.25);
            scene_sample(&scene, solver.run, DEEP_STACK, 30);
            scene_build(&scene, solver.run, "/opt/wing solver", 40);
            scene_sample(&scene, solver.run, "main", 10);
            finding_plant(&scene, &solver, i == 1);
        }
        if (i == 1)
            scene_wait(&scene, solver.run, "await_solver", "lock");
        scene_use(&scene, &idler, 0);
        window_set(scene.window, "ipc", value_make(VALUE_SCALED, 1 + i % 2, 0.5));
        scene.window->readings[2].weight = 1 + 2 * (i % 2);
        window_set(scene.window, "flops", value_missing(VALUE_UNSUPPORTED));
        scene_store(&scene);
    }
}

static void story_check_jobs(struct scene *scene)
{
    scene_ask(scene, "{'request': 'jobs'}");
    assert_size(scene, "jobs", 2);
    assert_text(scene, "jobs.0.state", "running");
    assert_text(scene, "jobs.0.found_by", "environment");
    assert_number(scene, "jobs.0.seconds", 40 * DAY + 3000);
    assert_text(scene, "jobs.0.metrics.ipc.state", "undefined");
    scene_ask(scene, "{'request': 'job', 'job': 'slurm:5', 'profile': true}");
    ck_assert_uint_eq(scene_stack_samples(scene, 1005, DEEP_STACK), 60);
    ck_assert_uint_eq(profile_total(scene->answer.profile).weight, 80000);
    ck_assert_str_eq(profile_event(scene->answer.profile)->name, "cpu-clock");
    assert_text(scene, "job.builds.0.path", "/opt/wing solver");
    assert_text(scene, "job.builds.0.build_id", "c0ffee");
    assert_number(scene, "job.builds.0.samples", 80);
    assert_text(scene, "job.id", "4_1");
    assert_text(scene, "job.name", "wing");
    assert_text(scene, "job.user", "user500");
    assert_number(scene, "job.end", EPOCH + 4 * DAY + 100);
    assert_number(scene, "job.metrics.cpu_seconds.value", 100.5);
    assert_text(scene, "job.hot.0.function", "solve");
    assert_text(scene, "job.hot.0.binary", "solver");
    assert_number(scene, "job.hot.0.percent", 75);
}

static void story_check_spans(struct scene *scene)
{
    scene_ask(scene, "{'request': 'span', 'by': 'job'}");
    assert_number(scene, "window.metrics.page_faults.value", 40 * DAY + 3000);
    assert_number(scene, "window.metrics.ipc.value", 1.75);
    assert_number(scene, "window.metrics.ipc.coverage", 0.5);
    assert_text(scene, "window.metrics.ipc.state", "scaled");
    assert_text(scene, "window.metrics.flops.state", "unsupported");
    assert_number(scene, "jobs.0.metrics.page_faults.value", 1005);
    assert_number(scene, "system.metrics.cpu_seconds.value", 20);
    assert_number(scene, "window.hot.0.samples", 80);
    scene_ask(scene, "{'request': 'span', 'from': %ld}", EPOCH + 40 * DAY + 2700);
    assert_text(scene, "window.metrics.hot1_frame.value", "solve [solver]");
    scene_ask(scene, "{'request': 'series', 'name': 'ipc', 'from': %ld}", EPOCH + 40 * DAY);
    assert_size(scene, "points", 10);
    scene_ask(scene, "{'request': 'series', 'name': 'ipc', 'points': 1}");
    assert_text(scene, "metric.units", "instructions/cycle");
    assert_number(scene, "points.0.min", 1);
    assert_number(scene, "points.0.max", 2);
}

static void story_check_findings(struct scene *scene, int format)
{
    scene_ask(scene, "{'request': 'findings', 'job': '5', 'to': %ld}", EPOCH + DAY);
    assert_size(scene, "findings", format >= FORMAT_WITH_FINDINGS);
    if (format < FORMAT_WITH_FINDINGS)
        return;
    assert_text(scene, "findings.0.state", "recovered");
    assert_text(scene, "findings.0.severity", "critical");
    assert_number(scene, "findings.0.closed_at", EPOCH + 4 * DAY);
    assert_contains(scene_text(scene, "findings.0.text"), "wing solver: solve took 75% of");
    assert_contains(scene_text(scene, "findings.0.text"),
                    "usually 12.5%; job 4_1; build changed decaf to c0ffee");
    assert_contains(scene_text(scene, "findings.0.command"), "job:3@1700005500..1700006400");
}

static void story_check_wall(struct scene *scene, int format)
{
    static const char *const subjects[] = {"", ", 'job': '5'"};
    for (size_t i = 0; i < ARRAY_SIZE(subjects); i++) {
        int status = scene_try(scene, "{'request': 'span', 'event': 'wall', 'profile': true%s}",
                               subjects[i]);
        ck_assert_int_eq(status, format < FORMAT_WITH_WALL ? -ENODATA : 0);
        if (status < 0)
            continue;
        ck_assert_double_gt(scene_number(scene, "window.wall_seconds"), 0);
        ck_assert_uint_eq(scene_stack_samples(scene, 1005, "await_solver;lock"), 1);
        ck_assert_uint_eq(profile_total(scene->answer.profile).weight, 4 * DAY * 1000000000);
    }
}

static void story_check_unchanged(int format)
{
    SCENE(reader, NULL, MEGABYTE);
    reader.options = (struct store_options){.path = FILE_NAME, .is_read_only = true};
    scene_reopen(&reader);
    story_check_jobs(&reader);
    story_check_spans(&reader);
    story_check_findings(&reader, format);
    story_check_wall(&reader, format);
    ck_assert_int_eq(scene_sql("PRAGMA user_version"), format);
}

/* Letting all of it expire decodes every row, and proves the counts of the names' uses. */
static void story_check(int format)
{
    story_check_unchanged(format);
    SCENE(scene, FILE_NAME, MEGABYTE);
    story_check_jobs(&scene);
    story_check_spans(&scene);
    story_check_findings(&scene, format);
    story_check_wall(&scene, format);
    scene.now += 41 * DAY;
    scene.interval = 100 * DAY;
    scene_pass(&scene, 14);
    ck_assert_int_gt(store_measure(scene.store).first, EPOCH + 41 * DAY);
    ck_assert_int_eq(
        scene_sql("SELECT count(*) FROM names WHERE text = 'main' OR text LIKE '%solver'"), 0);
}

TEST(todays_format_tells_the_story)
{
    story_write();
    const char *path = getenv("PERFGAUGE_SAVE_FIXTURE");
    if (path)
        file_copy(FILE_NAME, path);
    story_check(FORMAT_VERSION);
}

TEST_LOOP(each_released_format_tells_the_story, FORMAT_VERSION)
{
    CLEANUP(buffer_deinit) struct buffer path = {0};
    buffer_printf(&path, SOURCE_DIR "/tests/unit/history/format%d.db", _i + 1);
    file_copy(path.data, FILE_NAME);
    ck_assert_int_eq(scene_sql("PRAGMA user_version"), _i + 1);
    story_check(_i + 1);
}
