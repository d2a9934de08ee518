#include <regex.h>
#include <stdio.h>
#include <string.h>

#include "base/intern.h"
#include "statsd/format.h"
#include "tests/unit/statsd/windows.h"
#include "tests/unit/unit.h"

struct rig {
    struct formatter formatter;
    struct window *window; /* the next one */
    struct queue lines;    /* of the last one */
    struct buffer text;
};

static void rig_init(struct rig *rig, const char *dialect, size_t max_frame_names)
{
    struct syntax syntax = {.dialect = dialect_find(dialect, NULL)};
    ck_assert_int_eq(syntax_set_prefix(&syntax, "p", "", NULL), 0);
    *rig = (struct rig){.window = plant_window()};
    formatter_init(&rig->formatter, &syntax, 3, max_frame_names);
}

static void rig_deinit_at_exit(struct rig *rig)
{
    window_release(rig->window);
    queue_clear(&rig->lines);
    buffer_deinit(&rig->text);
    formatter_deinit(&rig->formatter);
}

static const char *rig_text(struct rig *rig)
{
    buffer_truncate(&rig->text, 0);
    for (const struct line *line = rig->lines.first; line; line = line->next)
        buffer_append_text(&rig->text, line->text);
    return buffer_text(&rig->text);
}

/* Formats the window, and puts an empty one in its place. */
static const char *rig_format(struct rig *rig)
{
    queue_clear(&rig->lines);
    format_window(&rig->formatter, rig->window, &rig->lines);
    window_release(rig->window);
    rig->window = plant_window();
    return rig_text(rig);
}

static const char *const prefixes[][2] = {
    {"perf.%h", "perf.n-1_rack_a_b."}, {"%s.x.", "n-1.x."}, {"", ""}};

TEST_LOOP(the_host_is_one_part_of_the_prefix, ARRAY_SIZE(prefixes))
{
    struct syntax syntax;
    ck_assert_int_eq(syntax_set_prefix(&syntax, prefixes[_i][0], "n-1.rack.a:|b", NULL), 0);
    ck_assert_str_eq(syntax.prefix, prefixes[_i][1]);
}

TEST(a_count_has_a_rate_unless_a_metric_has_that_name)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "plain", 9);
    window_set(rig.window, "faults", value_exact(123456789013));
    window_set(rig.window, "reads", value_exact(0));
    window_set(rig.window, "reads_per_sec", value_exact(0.25));
    window_set_text(rig.window, "note", "words", value_exact(0));
    ck_assert_str_eq(rig_format(&rig), "p.faults:123456789013|c\np.faults_per_sec:61728394506|g\n"
                                       "p.reads:0|c\np.reads_per_sec:0.25|g\n");
    rig.window->seconds = 0;
    window_set(rig.window, "faults", value_exact(1));
    ck_assert_ptr_null(strstr(rig_format(&rig), "faults_per_sec"));
}

TEST(for_telegraf_counts_are_whole_and_still_add_up)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "influx", 9);
    const char *const lines[] = {"p.faults:0|c\n", "p.faults:1|c\n", "p.faults:0|c\n",
                                 "p.faults:1|c\n", "p.faults:0|c\n"};
    for (size_t i = 0; i < ARRAY_SIZE(lines); i++) {
        window_set(rig.window, "faults", value_exact(0.4));
        const char *text = rig_format(&rig);
        assert_contains(text, lines[i]);
        assert_contains(text, "p.faults_per_sec:0.2|g\n");
    }
    rig_format(&rig);
    ck_assert_uint_eq(rig.formatter.remainders.by_series.count, 0);
}

TEST(a_negative_gauge_starts_from_zero_in_the_same_packet)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "plain", 9);
    window_set(rig.window, "level", value_exact(-5));
    ck_assert_str_eq(rig_format(&rig), "p.level:0|g\np.level:-5|g\n");
    ck_assert_int_eq(rig.lines.count, 1);
    window_set(rig.window, "level", value_exact(-0.0));
    ck_assert_str_eq(rig_format(&rig), "p.level:0|g\n");
}

TEST(a_value_that_turns_missing_is_marked_and_never_zeroed)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "plain", 9);
    ck_assert_str_eq(rig_format(&rig), "");
    window_set(rig.window, "level", value_exact(7));
    ck_assert_str_eq(rig_format(&rig), "p.level:7|g\n");
    ck_assert_str_eq(rig_format(&rig), "p.stale.level:1|g\n");
    window_set(rig.window, "level", value_exact(8));
    ck_assert_str_eq(rig_format(&rig), "p.level:8|g\np.stale.level:0|g\n");
    window_set(rig.window, "level", value_exact(9));
    ck_assert_str_eq(rig_format(&rig), "p.level:9|g\n");
}

static const char *const dialects[][3] = {
    {"Plain", "p.hot.libm_so_6.exp:100|g\n", "p.hot.libm_so_6.exp:0|g\n"},
    {"DataDog", "p.hot.pct:100|g|#function:exp,binary:libm.so.6\n",
     "p.hot.pct:0|g|#function:exp,binary:libm.so.6\n"},
    {"graphite", "p.hot.pct;function=exp;binary=libm.so.6:100|g\n",
     "p.hot.pct;function=exp;binary=libm.so.6:0|g\n"},
    {"telegraf", "p.hot.pct,function=exp,binary=libm.so.6:100|g\n",
     "p.hot.pct,function=exp,binary=libm.so.6:0|g\n"},
};

TEST_LOOP(a_frame_is_zeroed_once_unless_the_zero_is_lost, ARRAY_SIZE(dialects))
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, dialects[_i][0], 9);
    plant_frame(rig.window, "exp", "libm.so.6", 4);
    ck_assert_str_eq(rig_format(&rig), dialects[_i][1]);
    ck_assert_str_eq(rig_format(&rig), dialects[_i][2]);
    queue_give_up_all(&rig.lines);
    ck_assert_str_eq(rig_format(&rig), dialects[_i][2]);
    ck_assert_str_eq(rig_format(&rig), "");
}

TEST(past_the_cap_shares_go_to_other)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "plain", 1);
    plant_frame(rig.window, "a", "[kernel]", 4);
    plant_frame(rig.window, "b", "x", 3);
    plant_frame(rig.window, "c", "x", 2);
    plant_frame(rig.window, "below_the_top", "x", 1);
    ck_assert_str_eq(rig_format(&rig), "p.hot.kernel.a:40|g\np.hot.other:50|g\n");
    plant_frame(rig.window, "b", "x", 1);
    ck_assert_str_eq(rig_format(&rig), "p.hot.other:100|g\np.hot.kernel.a:0|g\n");
    plant_frame(rig.window, "a", "[kernel]", 1);
    ck_assert_str_eq(rig_format(&rig), "p.hot.kernel.a:100|g\np.hot.other:0|g\n");
    ck_assert_int_eq(rig.formatter.frames_without_name, 3);
}

TEST(the_farewell_zeroes_frames_and_agent_up)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "plain", 9);
    plant_frame(rig.window, FRAME_UNKNOWN, "x", 1);
    window_set(rig.window, "agent_up", value_exact(1));
    window_set(rig.window, "level", value_exact(1));
    rig_format(&rig);
    queue_clear(&rig.lines);
    format_farewell(&rig.formatter, &rig.lines);
    ck_assert_str_eq(rig_text(&rig), "p.hot.x.unknown:0|g\np.agent_up:0|g\n");
}

TEST(a_huge_symbol_keeps_its_function)
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, "plain", 9);
    CLEANUP(buffer_deinit) struct buffer symbol = {0};
    buffer_append_text(&symbol, "mesh::Grid<");
    while (symbol.size < 4000)
        buffer_append_text(&symbol, "a.b:c/d|e,f#g\n");
    buffer_append_text(&symbol, ">::relax(double)");
    plant_frame(rig.window, symbol.data, "x", 1);
    const char *text = rig_format(&rig);
    assert_contains(text, "p.hot.x.mesh_Grid_relax-");
    ck_assert_int_eq(strlen(text), strlen("p.hot.x.mesh_Grid_relax-01234567:100|g\n"));
}

/* Few letters and mostly short names, so that many differ only in what sanitising removes. */
static void hostile_name(uint64_t *seed, size_t max_size, struct buffer *out)
{
    static const char *const pieces[] = {"a", "A", "_", "-",  ".", ":", "/", "|",    ",", "#",
                                         ";", "=", " ", "\n", "<", ">", "@", "\xff", "é", "~"};
    size_t size = unit_random(seed) % 16 ? unit_random(seed) % 4 : unit_random(seed) % max_size;
    while (out->size < size)
        buffer_append_text(out, pieces[unit_random(seed) % ARRAY_SIZE(pieces)]);
}

#define FUNCTION "[A-Za-z0-9_-]{1,63}"
#define BINARY "[A-Za-z0-9_.-]{1,47}"

/* None of these characters is changed by the reference statsd. */
static const char *const grammars[] = {
    "^p\\.hot\\.[A-Za-z0-9_-]{1,47}\\." FUNCTION ":100\\|g\n$",
    "^p\\.hot\\.pct:100\\|g\\|#function:" FUNCTION ",binary:" BINARY "\n$",
    "^p\\.hot\\.pct;function=" FUNCTION ";binary=" BINARY ":100\\|g\n$",
    "^p\\.hot\\.pct,function=" FUNCTION ",binary=" BINARY ":100\\|g\n$",
};

TEST_LOOP(hostile_names_stay_valid_and_distinct, ARRAY_SIZE(dialects))
{
    CLEANUP(rig_deinit) struct rig rig;
    rig_init(&rig, dialects[_i][0], 9999);
    CLEANUP(intern_deinit) struct intern frames;
    CLEANUP(intern_deinit) struct intern lines;
    intern_init(&frames, 9999, UINT32_MAX);
    intern_init(&lines, 9999, UINT32_MAX);
    regex_t grammar;
    ck_assert_int_eq(regcomp(&grammar, grammars[_i], REG_EXTENDED | REG_NOSUB), 0);
    uint64_t seed = 8125;
    for (int i = 0; i < 600; i++) {
        CLEANUP(buffer_deinit) struct buffer function = {0};
        CLEANUP(buffer_deinit) struct buffer binary = {0};
        hostile_name(&seed, 5000, &function);
        hostile_name(&seed, 255, &binary);
        plant_frame(rig.window, buffer_text(&function), buffer_text(&binary), 1);
        const struct profile *profile = rig.window->profile;
        struct frame kept = profile_stack_frame(profile, profile_stack_count(profile) - 1);
        CLEANUP(buffer_deinit) struct buffer key = {0};
        buffer_printf(&key, "%s\n%s", kept.function, kept.binary);

        rig_format(&rig);
        ck_assert_ptr_nonnull(rig.lines.first);
        char *line = rig.lines.first->text;
        ck_assert_msg(regexec(&grammar, line, 0, NULL, 0) == 0, "%s", line);
        for (char *c = line; *c && rig.formatter.syntax.dialect->folds_case; c++)
            *c = *c == 'A' ? 'a' : *c;
        /* Both sets number by arrival, so equal numbers mean one line for each frame. */
        ck_assert_int_eq(intern_add(&lines, line, strlen(line)),
                         intern_add(&frames, key.data, key.size));
    }
    regfree(&grammar);
}
