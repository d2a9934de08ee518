#include <stdio.h>

#include "base/text.h"
#include "statsd/format.h"
#include "tests/unit/statsd/windows.h"
#include "tests/unit/unit.h"

enum {
    REST_WINDOWS = 3
};

struct rig {
    struct formatter formatter;
    struct catalogue *used;
    struct window *window; /* the next one */
    struct queue lines;    /* of the last one */
    struct buffer text;
};

static void add_metric(struct catalogue *catalogue, const char *name, enum metric_kind kind)
{
    ck_assert_int_ge(catalogue_add(catalogue, &(struct metric){name, kind, "g", "", "", ""}, NULL),
                     0);
}

static void rig_init(struct rig *rig, const char *dialect, int top, int max_names)
{
    *rig = (struct rig){.used = catalogue_create(), .window = plant_window()};
    add_metric(rig->used, "cpu_seconds", METRIC_COUNT);
    add_metric(rig->used, "faults", METRIC_COUNT);
    add_metric(rig->used, "ipc", METRIC_GAUGE);
    formatter_init(&rig->formatter, &(struct syntax){.dialect = dialect_find(dialect, NULL)}, 0, 0);
    job_series_init(&rig->formatter.jobs, (struct job_limits){top, max_names}, REST_WINDOWS);
}

static void rig_deinit_at_exit(struct rig *rig)
{
    window_release(rig->window);
    catalogue_release(rig->used);
    queue_clear(&rig->lines);
    buffer_deinit(&rig->text);
    formatter_deinit(&rig->formatter);
}

#define RIG(...)                                                                                   \
    CLEANUP(rig_deinit) struct rig rig;                                                            \
    rig_init(&rig, __VA_ARGS__)

static struct job *plant(struct rig *rig, const char *id, double cores)
{
    struct job job = {
        .run = RUN_FIRST_JOB + rig->window->usage_count, .scheduler = "s", .user = "u"};
    TEXT_COPY(job.id, id);
    struct usage *usage = window_add_usage(rig->window, &job, rig->used);
    window_set(usage->window, "cpu_seconds", value_exact(cores * rig->window->seconds));
    window_set(usage->window, "faults", value_exact(cores * 100));
    window_set(usage->window, "ipc", value_exact(2));
    return &usage->job;
}

static const char *rig_format(struct rig *rig)
{
    plant(rig, "[system]", 9)->run = RUN_SYSTEM;
    queue_clear(&rig->lines);
    format_window(&rig->formatter, rig->window, &rig->lines);
    window_release(rig->window);
    rig->window = plant_window();
    buffer_truncate(&rig->text, 0);
    for (const struct line *line = rig->lines.first; line; line = line->next)
        buffer_append_text(&rig->text, line->text);
    return buffer_text(&rig->text);
}

#define TAGS(id) ";job=" id ";scheduler=s;user=u;found_by=cgroup"
#define OTHER_TAGS ";job=other;scheduler=none;user=none;found_by=none"
#define JOB(id, cores) "job.cores" TAGS(id) ":" #cores "|g\n"
#define OTHER(cores) "job.cores" OTHER_TAGS ":" #cores "|g\n"

static const char *const spellings[][2] = {
    {"dogstatsd", "job.cores:1.5|g|#job:4_1,scheduler:s,user:u,found_by:environment\n"},
    {"graphite", "job.cores;job=4_1;scheduler=s;user=u;found_by=environment:1.5|g\n"},
    {"influx", "job.cores,job=4_1,scheduler=s,user=u,found_by=environment:1.5|g\n"},
};

TEST_LOOP(each_dialect_spells_the_tags, ARRAY_SIZE(spellings))
{
    RIG(spellings[_i][0], 2, 9);
    plant(&rig, "4_1", 1.5)->is_by_environment = true;
    ck_assert(text_starts_with(rig_format(&rig), spellings[_i][1]));
}

TEST(the_plain_dialect_names_no_job)
{
    RIG("plain", 2, 9);
    plant(&rig, "1", 1);
    ck_assert_str_eq(rig_format(&rig), "");
}

TEST(the_largest_are_named_and_zeroed_once_unless_the_zero_is_lost)
{
    RIG("graphite", 1, 9);
    plant(&rig, "1", 4);
    plant(&rig, "2", 2);
    plant(&rig, "3", 1);
    ck_assert_str_eq(rig_format(&rig), JOB("1", 4) OTHER(3));
    plant(&rig, "idle", 0.005);
    ck_assert_str_eq(rig_format(&rig), OTHER(0.005) JOB("1", 0));
    queue_give_up_all(&rig.lines);
    ck_assert_str_eq(rig_format(&rig), OTHER(0) JOB("1", 0));
    ck_assert_str_eq(rig_format(&rig), OTHER(0));
    ck_assert_uint_eq(rig.formatter.jobs.without_name, 0);
}

TEST(two_runs_of_one_id_add_up)
{
    RIG("graphite", 1, 9);
    plant(&rig, "web", 2);
    plant(&rig, "web", 1);
    ck_assert_str_eq(rig_format(&rig), JOB("web", 3) OTHER(0));
}

TEST(the_counts_of_the_slots_are_tagged_and_their_ratios_are_not)
{
    RIG("graphite", 1, 9);
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    add_metric(catalogue, "job1_faults", METRIC_COUNT);
    add_metric(catalogue, "job1_ipc", METRIC_GAUGE);
    window_release(rig.window);
    rig.window = window_create(catalogue);
    rig.window->seconds = 1;
    plant(&rig, "1", 4);
    plant(&rig, "2", 2);
    plant(&rig, "3", 1);
    ck_assert_str_eq(rig_format(&rig), "job.faults" TAGS("1") ":400|c\n" JOB(
                                           "1", 4) "job.faults" OTHER_TAGS ":300|c\n" OTHER(3));
}

static void churn(struct rig *rig, struct intern *seen)
{
    for (int i = 0; i < 500; i++) {
        char id[16];
        snprintf(id, sizeof id, "%d", i);
        plant(rig, "long", 2);
        plant(rig, id, 1);
        rig_format(rig);
        for (const struct line *line = rig->lines.first; line; line = line->next)
            intern_add(seen, line->text, strcspn(line->text, ":"));
    }
}

TEST(under_endless_churn_the_server_sees_only_so_many_series)
{
    RIG("graphite", 2, 20);
    CLEANUP(intern_deinit) struct intern seen;
    intern_init(&seen, 9999, UINT32_MAX);
    churn(&rig, &seen);
    ck_assert_uint_eq(seen.count, 21);
    ck_assert_str_eq(buffer_text(&rig.text), JOB("long", 2) OTHER(1));
    ck_assert_uint_eq(rig.formatter.jobs.without_name, 500 - 19);
    plant(&rig, "0", 1);
    ck_assert(text_starts_with(rig_format(&rig), JOB("0", 1)));
}

TEST(without_a_limit_every_job_is_named_and_the_agent_stays_small)
{
    RIG("graphite", 2, JOB_NAMES_UNLIMITED);
    CLEANUP(intern_deinit) struct intern seen;
    intern_init(&seen, 9999, UINT32_MAX);
    churn(&rig, &seen);
    ck_assert_str_eq(buffer_text(&rig.text), JOB("long", 2) JOB("499", 1) OTHER(0) JOB("498", 0));
    ck_assert_uint_eq(seen.count, 502);
    ck_assert_uint_le(rig.formatter.jobs.gauges.count, REST_WINDOWS + 4);
    ck_assert_uint_eq(rig.formatter.jobs.names.count, 0);
}

TEST(a_job_that_comes_back_does_not_lose_its_gauge_to_a_new_one)
{
    RIG("graphite", 2, 9);
    plant(&rig, "1", 1);
    for (int i = 0; i < 2 * REST_WINDOWS; i++)
        rig_format(&rig);
    plant(&rig, "1", 2);
    plant(&rig, "2", 1);
    ck_assert_str_eq(rig_format(&rig), JOB("1", 2) JOB("2", 1) OTHER(0));
}

TEST_LOOP(hostile_ids_stay_one_word_and_distinct_in_the_longest_line, ARRAY_SIZE(spellings))
{
    RIG(spellings[_i][0], 2, 9);
    memset(rig.formatter.syntax.prefix, 'p', SYNTAX_MAX_PREFIX + 1);
    for (int i = 0; i < 2; i++) {
        struct job *job = plant(&rig, "", 1);
        snprintf(job->id, sizeof job->id, "a:1|c\n#,;=%0110d", i);
        snprintf(job->user, sizeof job->user, "%063d", 0);
        snprintf(job->scheduler, sizeof job->scheduler, "%031d", 0);
        job->is_by_environment = true;
    }
    rig_format(&rig);
    ck_assert(rig.lines.first && rig.lines.count == 3);
    const char *line = rig.lines.first->text;
    assert_contains(line, "a_1_c_000");
    assert_contains(line, "environment");
    ck_assert_str_ne(line, rig.lines.first->next->text);
}
