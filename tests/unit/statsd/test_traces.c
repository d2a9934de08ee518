#include <stdio.h>

#include "statsd/format.h"
#include "tests/unit/statsd/windows.h"
#include "tests/unit/unit.h"

#define JAVA(method) ((struct frame){method, BINARY_JAVA})
#define PLANT(rig, ms, ...)                                                                        \
    plant(rig, ms, (struct frame[]){__VA_ARGS__}, ARRAY_SIZE(((struct frame[]){__VA_ARGS__})))

struct rig {
    struct formatter formatter;
    struct profile *profile;
    struct buffer text;
};

static void rig_deinit_at_exit(struct rig *rig)
{
    profile_destroy(rig->profile);
    buffer_deinit(&rig->text);
    formatter_deinit(&rig->formatter);
}

#define RIG(top, max_names)                                                                        \
    CLEANUP(rig_deinit) struct rig rig = {0};                                                      \
    formatter_init(&rig.formatter, &(struct syntax){.dialect = dialect_find("influx", NULL)}, 0,   \
                   0);                                                                             \
    traces_init(&rig.formatter.traces, (struct trace_limits){top, max_names})

/* The root first. */
static void plant(struct rig *rig, uint64_t ms, const struct frame *frames, size_t count)
{
    if (!rig->profile) {
        rig->profile = profile_create();
        profile_set_event(rig->profile, &(struct sampled_event){"cpu-clock", true});
    }
    int stack = PROFILE_NO_CALLER;
    for (size_t i = 0; i < count; i++)
        stack = profile_stack(rig->profile, stack, frames[i]);
    profile_add(rig->profile, stack, (struct tally){1, ms * 1000000});
}

static const char *lines_of(struct rig *rig)
{
    struct window *window = plant_window();
    window->profile = TAKE(rig->profile);
    struct queue lines = {0};
    format_window(&rig->formatter, window, &lines);
    buffer_truncate(&rig->text, 0);
    for (const struct line *line = lines.first; line; line = line->next)
        buffer_append_text(&rig->text, line->text);
    ck_assert_uint_eq(lines.lost, 0);
    queue_clear(&lines);
    window_release(window);
    return rig->text.data ? rig->text.data : "";
}

TEST(the_hottest_java_stacks_are_sent_leaf_first_with_what_they_called)
{
    RIG(2, 10);
    struct frame start = {"start_thread", "libc.so.6"};
    PLANT(&rig, 400, start, JAVA("a.Job.run"), JAVA("a.Job$Row.<init>"));
    PLANT(&rig, 500, start, JAVA("a.Job.run"));
    PLANT(&rig, 600, start, JAVA("a.Job.run"), JAVA("a.Job$Row.<init>"), {"read", BINARY_KERNEL});
    PLANT(&rig, 100, start, JAVA("a.Cold.run"));
    PLANT(&rig, 900, start, {"solve", "native"});
    ck_assert_str_eq(lines_of(&rig), "cpu.trace.a-JobRow-init.a-Job-run:50|g\n"
                                     "cpu.trace.a-Job-run:25|g\n"
                                     "cpu.trace.1:1|g\ncpu.trace.2:2|g\n");
}

TEST(a_window_that_was_sampled_in_part_does_not_look_less_busy)
{
    RIG(5, 10);
    PLANT(&rig, 500, JAVA("A.run"));
    CLEANUP(catalogue_release) struct catalogue *catalogue = catalogue_create();
    struct metric samples = {"profile_samples", METRIC_COUNT, "test", "Title", "", "Text"};
    ck_assert_int_ge(catalogue_add(catalogue, &samples, NULL), 0);
    CLEANUP(window_release) struct window *window = window_create(catalogue);
    window->seconds = 2;
    window->profile = TAKE(rig.profile);
    window_set(window, samples.name, value_make(VALUE_ESTIMATED, 1, 0.25));
    struct queue lines = {0};
    traces_format(&rig.formatter.traces, &rig.formatter.syntax, window, &lines);
    ck_assert_str_eq(lines.first->text, "cpu.trace.A-run:100|g\n");
    queue_clear(&lines);
}

TEST(a_stack_is_zeroed_once_and_names_are_capped)
{
    RIG(5, 1);
    PLANT(&rig, 200, JAVA("A.run"));
    ck_assert_str_eq(lines_of(&rig), "cpu.trace.A-run:10|g\ncpu.trace.1:1|g\n");
    PLANT(&rig, 200, JAVA("B.run"));
    ck_assert_str_eq(lines_of(&rig), "cpu.trace.A-run:0|g\n");
    ck_assert_uint_eq(rig.formatter.traces.without_name, 1);
    ck_assert_str_eq(lines_of(&rig), "");
}

TEST(a_name_cannot_forge_a_line_and_missing_callers_show)
{
    RIG(5, 10);
    PLANT(&rig, 200, {"stack copy too short", BINARY_CUT_OFF}, JAVA("x:1|c\nevil,a=b"), JAVA("€"));
    ck_assert_str_eq(lines_of(&rig), "cpu.trace._.x1cevilab.truncated:10|g\ncpu.trace.3:3|g\n");
}

TEST(deep_stacks_that_differ_only_far_down_are_one_line_in_one_packet)
{
    RIG(5, 10);
    memset(rig.formatter.syntax.prefix, 'p', SYNTAX_MAX_PREFIX + 1);
    struct frame frames[200];
    for (size_t i = 0; i < ARRAY_SIZE(frames); i++)
        frames[i] = JAVA("org.example.Tree.visit");
    plant(&rig, 300, frames, 200);
    plant(&rig, 100, frames, 150);
    const char *lines = lines_of(&rig);
    const char *end = strstr(lines, "-visit.truncated:20|g\n");
    ck_assert_ptr_nonnull(end);
    ck_assert_ptr_null(strstr(end + strlen("-visit.truncated"), "truncated"));
}

TEST(a_profile_of_another_event_is_not_passed_off_as_cpu_time)
{
    RIG(5, 10);
    PLANT(&rig, 200, JAVA("A.run"));
    profile_set_event(rig.profile, &(struct sampled_event){"page-faults", false});
    ck_assert_str_eq(lines_of(&rig), "");
}
