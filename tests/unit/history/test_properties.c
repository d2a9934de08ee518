/* Random lives of a node, with restarts, holes and steps of the clock, against a plain ledger. */
#include <math.h>
#include <stdio.h>

#include "tests/unit/history/scene.h"

enum {
    WINDOWS = 300,
    LANES = 3,
    MAX_JOBS = WINDOWS * LANES,
};

struct account {
    double seconds, cpu_seconds, samples;
};

struct ledger {
    uint64_t seed;
    struct job lanes[LANES];
    int job_count;
    struct account jobs[MAX_JOBS];
    int64_t starts[WINDOWS];
    struct account windows[WINDOWS];
};

static int pick(struct ledger *ledger, int count)
{
    return (int)(unit_random(&ledger->seed) % (uint64_t)count);
}

static void lane_run(struct scene *scene, struct ledger *ledger, struct job *job,
                     struct account *window)
{
    if (job->run == 0 || pick(ledger, 20) == 0)
        *job = scene_job(scene, ledger->job_count++, 500);
    job->start = fmin(job->start, (double)scene->now);
    int used = pick(ledger, 2) ? 0 : pick(ledger, 50);
    scene_use(scene, job, used);
    char path[32];
    snprintf(path, sizeof path, "main;f%d;g%d", pick(ledger, 20), pick(ledger, 20));
    scene_sample(scene, job->run, path, used);
    struct account *own = &ledger->jobs[job->run - 1000];
    own->seconds += (double)scene->interval;
    own->cpu_seconds += used;
    own->samples += used;
    window->cpu_seconds += used;
    window->samples += used;
}

static void life_run(struct scene *scene, struct ledger *ledger, bool clock_steps_back)
{
    const int64_t intervals[] = {1, 7, 60, 60, 900, 3600, DAY};
    for (int i = 0; i < WINDOWS; i++) {
        if (pick(ledger, 30) == 0) {
            scene_reopen(scene);
            scene->now += pick(ledger, 5000);
            scene->interval = intervals[pick(ledger, ARRAY_SIZE(intervals))];
        }
        if (clock_steps_back && pick(ledger, 25) == 0)
            scene->now -= pick(ledger, 2) ? scene->interval : pick(ledger, 3 * DAY);
        ledger->starts[i] = scene->now;
        ledger->windows[i] = (struct account){(double)scene->interval, 1, 0};
        for (int lane = 0; lane < LANES; lane++)
            lane_run(scene, ledger, &ledger->lanes[lane], &ledger->windows[i]);
        scene_store(scene);
    }
}

static struct account ledger_between(const struct ledger *ledger, double from, double to)
{
    struct account sum = {0};
    for (int i = 0; i < WINDOWS; i++) {
        const struct account *window = &ledger->windows[i];
        if ((double)ledger->starts[i] >= to || (double)ledger->starts[i] + window->seconds <= from)
            continue;
        sum.seconds += window->seconds;
        sum.cpu_seconds += window->cpu_seconds;
        sum.samples += window->samples;
    }
    return sum;
}

static double list_sum(const struct scene *scene, const char *list, const char *field)
{
    double sum = 0;
    for (size_t i = 0; i < json_array_size(scene_at(scene, list)); i++) {
        char path[96];
        snprintf(path, sizeof path, "%s.%zu.%s", list, i, field);
        sum += scene_number(scene, path);
    }
    return sum;
}

static void assert_span_adds_up(struct scene *scene, struct account wanted)
{
    assert_number(scene, "window.seconds", wanted.seconds);
    assert_number(scene, "window.metrics.cpu_seconds.value", wanted.cpu_seconds);
    ck_assert_double_eq(scene_samples(scene, "window.hot", NULL), wanted.samples);
    ck_assert_double_eq(list_sum(scene, "jobs", "metrics.cpu_seconds.value") +
                            scene_number(scene, "other_jobs.metrics.cpu_seconds.value") +
                            scene_number(scene, "system.metrics.cpu_seconds.value"),
                        wanted.cpu_seconds);
}

TEST_LOOP(nothing_is_lost_or_counted_twice, 3)
{
    SCENE(scene, FILE_NAME, 3 * MEGABYTE);
    struct ledger ledger = {.seed = _i};
    life_run(&scene, &ledger, true);
    struct account all = ledger_between(&ledger, -INFINITY, INFINITY);
    scene_ask(&scene, "{'request': 'span', 'by': 'job', 'limit': 1000, 'to': 1e11}");
    assert_span_adds_up(&scene, all);
    for (int points = 1; points < 5000; points *= 4) {
        scene_ask(&scene, "{'request': 'series', 'name': 'cpu_seconds', 'to': 1e11, 'points': %d}",
                  points);
        ck_assert_uint_le(json_array_size(scene_at(&scene, "points")), points);
        ck_assert_double_eq(list_sum(&scene, "points", "value"), all.cpu_seconds);
        ck_assert_double_eq(list_sum(&scene, "points", "seconds"), all.seconds);
    }
    for (int i = 0; i < ledger.job_count; i++) {
        scene_ask(&scene, "{'request': 'job', 'job': '%d', 'limit': 1000}", i);
        assert_number(&scene, "job.seconds", ledger.jobs[i].seconds);
        assert_number(&scene, "job.metrics.cpu_seconds.value", ledger.jobs[i].cpu_seconds);
        ck_assert_double_eq(scene_samples(&scene, "job.hot", NULL), ledger.jobs[i].samples);
    }
}

TEST_LOOP(an_answer_is_true_of_the_time_that_it_names, 3)
{
    SCENE(scene, FILE_NAME, 3 * MEGABYTE);
    struct ledger ledger = {.seed = 100 + _i};
    life_run(&scene, &ledger, false);
    for (int i = 0; i < 30; i++) {
        int first = pick(&ledger, WINDOWS);
        int64_t from = ledger.starts[first];
        int64_t to = ledger.starts[first + pick(&ledger, WINDOWS - first)] + 1;
        scene_ask(&scene, "{'request': 'span', 'by': 'job', 'limit': 1000, 'from': %ld, 'to': %ld}",
                  from, to);
        double start = scene_number(&scene, "window.start");
        double end = scene_number(&scene, "window.end");
        ck_assert(start <= (double)from && end >= (double)to);
        struct account wanted = ledger_between(&ledger, start, end);
        assert_span_adds_up(&scene, wanted);
        assert_number(&scene, "window.gap_seconds", end - start - wanted.seconds);
    }
}
