#include <string.h>

#include "base/text.h"
#include "model/class.h"
#include "model/frame.h"
#include "model/label.h"
#include "model/mine.h"
#include "model/ranking.h"
#include "tests/unit/unit.h"

/* "function@binary;..." from the root. The binary is Java's if it is left out. */
static void plant(struct profile *profile, uint64_t run, const char *text, uint64_t weight)
{
    CLEANUP(free) char *copy = strdup(text);
    int stack = PROFILE_NO_CALLER;
    for (char *rest = copy, *binary; (binary = strsep(&rest, ";"));) {
        const char *function = strsep(&binary, "@");
        stack = profile_stack(profile, stack, (struct frame){function, binary ?: BINARY_JAVA});
    }
    profile_add_portion(profile, (struct portion){run, stack, {weight, weight}});
}

static void assert_rows(const struct profile *profile, enum rank_by by, const char *expected)
{
    CLEANUP(ranking_deinit) struct ranking ranking;
    ck_assert_int_eq(ranking_init(&ranking, profile, by, SIZE_MAX), 0);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (size_t i = 0; i < ranking.count; i++)
        buffer_printf(&text, "%s%s %.0f", i ? ", " : "", ranking.rows[i].frame.function,
                      ranking.rows[i].percent);
    ck_assert_str_eq(buffer_text(&text), expected);
}

static struct profile *charged(const struct profile *profile, const char *list, uint32_t *matched)
{
    CLEANUP(mine_deinit) struct mine mine = {0};
    ck_assert_int_eq(mine_add(&mine, list, NULL), 0);
    return profile_of_mine(profile, &mine, matched);
}

static const struct {
    struct frame frame;
    const char *class;
} classes[] = {
    {{"com.acme.Foo.bar", BINARY_JAVA}, "com.acme.Foo"},
    {{"Foo.<init>", BINARY_JAVA}, "Foo"},
    {{"a.b.cold", BINARY_JAVA}, "a.b"},
    {{"a.Foo$Inner.run", BINARY_JAVA}, "a.Foo$Inner"},
    {{"a.Foo$Inner$1.run", BINARY_JAVA}, "a.Foo$Inner"},
    {{"a.Foo.lambda$main$0", BINARY_JAVA}, "a.Foo"},
    {{"a.Foo$$Lambda.run", BINARY_JAVA}, "a.Foo"},
    {{"a.Foo$.apply", BINARY_JAVA}, "a.Foo"},
    {{"jdk.proxy1.$Proxy0.get", BINARY_JAVA}, "jdk.proxy1.$Proxy0"},
    {{"com/acme/Foo.bar", "[jit]"}, "com.acme.Foo"},
    {{"com/acme/Foo$$Lambda$14.0x00007f01.run", "[inlined]"}, "com.acme.Foo"},
    {{"com/acme/Foo.<init>", "[unknown]"}, "com.acme.Foo"},
    {{"long com.acme.Foo.bar(int, java.lang.String)", "[jit]"}, "com.acme.Foo"},
    {{"Lcom/acme/Foo;::bar", "[jit]"}, "com.acme.Foo"},
    {{"py::Grid.step.<locals>.f:/a/b.py", "[jit]"}, "Grid"},
    {{"py::main:/a/b.py", "[jit]"}, ""},
    {{"G1ParScanThreadState::trim_queue", "[unknown]"}, "G1ParScanThreadState"},
    {{"ns::Grid<a::B, 3>::relax(c::D const&) const", "a"}, "ns::Grid"},
    {{"std::pair<int, int> ns::solve<double>(int)", "a"}, "ns"},
    {{"ns::Grid::operator<<(int)", "a"}, "ns::Grid"},
    {{"ns::Grid::operator()(int) [clone .isra.0]", "a"}, "ns::Grid"},
    {{"ns::Grid::operator std::string() const", "a"}, "ns::Grid"},
    {{"operator new(unsigned long)", "a"}, ""},
    {{"(anonymous namespace)::Grid::~Grid()", "a"}, "Grid"},
    {{"(anonymous namespace)::f(int)", "a"}, ""},
    {{"ns::Grid::run(int)::{lambda(a::B)#1}::operator()(a::B) const", "a"}, "ns::Grid"},
    {{"ns::Grid::run()::$_0::operator()() const", "a"}, "ns::Grid"},
    {{"non-virtual thunk to ns::Grid::run()", "a"}, "ns::Grid"},
    {{"mesh::Grid::step::{{closure}}::h0123456789abcdef", "a"}, "mesh::Grid"},
    {{"<mesh::Grid<T> as core::fmt::Debug>::fmt", "a"}, "mesh::Grid"},
    {{"__ocean_MOD_step", "a"}, "ocean"},
    {{"ocean_mp_step_", "a"}, "ocean"},
    {{"_QMoceanPstep", "a"}, "ocean"},
    {{"_QMP", "a"}, ""},
    {{"main.(*Server).handle", "a"}, "main.(*Server)"},
    {{"Solve._omp_fn.0", "[unknown]"}, ""},
    {{"memcpy", "libc.so.6"}, ""},
    {{"", "[jit]"}, ""},
};

TEST_LOOP(a_class_is_read_from_the_name, ARRAY_SIZE(classes))
{
    struct bare_name name;
    frame_bare_name(classes[_i].frame, &name);
    name.text[name.class_length] = '\0';
    ck_assert_str_eq(name.text, classes[_i].class);
}

static struct profile *pipeline(void)
{
    struct profile *profile = profile_create();
    plant(profile, 2, "a.Main.main;a.Parse.run;java.util.HashMap.get;itable stub@[jvm]", 30);
    plant(profile, 2, "a.Main.main;a.Parse.run;java.util.List.forEach;a.Score.run", 25);
    plant(profile, 3, "load@[label];a.Main.main;a.Score.run;read@libc.so.6;vfs_read@[kernel]", 15);
    plant(profile, 3, "[GC]@[jvm];start_thread@libc.so.6;G1Task::work()@libjvm.so", 12);
    plant(profile, 3, "deep@[cut off];java.util.HashMap.get", 8);
    plant(profile, 2, "deep@[cut off];a.Parse.skip;java.util.HashMap.get", 5);
    plant(profile, 2, "[hidden]@", 3);
    plant(profile, 2, "main@tool;memcpy@libc.so.6", 2);
    return profile;
}

TEST(what_java_calls_counts_for_its_class)
{
    CLEANUP(profile_destroy) struct profile *profile = pipeline();
    assert_rows(profile, RANK_BY_CLASS,
                "java.util.HashMap 43, a.Score 40, [GC] 12, [hidden] 3, [no class] 2");
}

TEST(each_stage_pays_for_its_libraries_and_nothing_is_lost)
{
    CLEANUP(profile_destroy) struct profile *profile = pipeline();
    uint32_t matched;
    CLEANUP(profile_destroy) struct profile *own = charged(profile, "b., a/", &matched);
    ck_assert_uint_eq(matched, 2);
    assert_rows(own, RANK_BY_CLASS,
                "a.Score 40, a.Parse 35, [not mine] 14, [callers missing] 8, [hidden] 3");
    assert_rows(own, RANK_BY_BINARY, "[java] 75, [not mine] 14, [callers missing] 8, [hidden] 3");
    assert_rows(own, RANK_BY_LABEL, "[no label] 82, load 15, [hidden] 3");
    CLEANUP(profile_destroy) struct profile *run = profile_of_run(own, 3);
    assert_rows(run, RANK_BY_FUNCTION, "a.Score.run 43, [not mine] 34, [callers missing] 23");
    struct tally cut_off;
    ck_assert_int_eq(profile_cut_off(own, &cut_off), 0);
    ck_assert_uint_eq(cut_off.samples, 13);
}

static const struct {
    const char *prefix;
    const char *frame;
    bool fits;
} fits[] = {
    {"ns::", "void ns::f<int>(int)@a", true},
    {"vo", "void ns::f<int>(int)@a", false},
    {"ns::", "std::vector<ns::T>::size()@a", false},
    {"ns::Grid<int>", "ns::Grid<int>::f()@a", true},
    {"ocean", "__ocean_MOD_step@a", true},
    {"com.acme.*", "com/acme/Foo.bar@[jit]", true},
    {"com.acme.", "com.acmetools.Foo.bar", false},
    {"java.util", "java.util.HashMap.get", true},
    {"libmesh", "[unknown]@libmesh.so.1", true},
    {"libmesh", "f@libmeshio.so", false},
    {"libmesh*", "f@libmeshio.so", true},
    {"./bin/solver", "f@solver", true},
    {"pipe", "pipe_write@[kernel]", false},
    {"pipe_", "pipe_write@[kernel]", true},
    {"load", "load@[label]", false},
};

TEST_LOOP(a_prefix_fits_names_and_binaries, ARRAY_SIZE(fits))
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    plant(profile, 2, fits[_i].frame, 1);
    uint32_t matched;
    profile_destroy(charged(profile, fits[_i].prefix, &matched));
    ck_assert_uint_eq(matched, fits[_i].fits);
}

TEST(leaves_alone_are_not_passed_off_as_not_mine)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    plant(profile, 2, "memcpy@libc.so.6", 3);
    plant(profile, 2, "f@solver", 1);
    CLEANUP(profile_destroy) struct profile *own = charged(profile, "solver", NULL);
    assert_rows(own, RANK_BY_FUNCTION, "[callers missing] 75, f 25");
}

TEST(stacks_that_another_profiler_gave_up_on_may_be_mine)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    plant(profile, 2, "[not_walkable_Java]@[unknown];memcpy@[unknown]", 3);
    plant(profile, 2, "[unknown]@stripped;memcpy@libc.so.6", 1);
    CLEANUP(profile_destroy) struct profile *own = charged(profile, "a.", NULL);
    assert_rows(own, RANK_BY_FUNCTION, "[callers missing] 75, [not mine] 25");
}

TEST(a_topping_stays_on_top_and_is_no_function)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    plant(profile, 2, "a.Parse.run;java.util.Arrays.copyOf;byte[]@[allocated]", 70);
    plant(profile, 2, "b.Log.add;b.Log.grow;b.Line@[allocated]", 30);
    assert_rows(profile, RANK_BY_FUNCTION, "java.util.Arrays.copyOf 70, b.Log.grow 30");
    assert_rows(profile, RANK_BY_CLASS, "byte[] 70, b.Line 30");
    CLEANUP(profile_destroy) struct profile *own = charged(profile, "a.", NULL);
    assert_rows(own, RANK_BY_CODE_CLASS, "a.Parse 70, [not mine] 30");
    assert_rows(own, RANK_BY_CLASS, "byte[] 70, b.Line 30");
}

TEST(a_prefix_that_fits_nothing_gets_hints)
{
    CLEANUP(profile_destroy) struct profile *profile = pipeline();
    static const char *const hints[][2] = {
        {"Parse", "\"a.Parse\"?"}, {"a.Scroe", "\"a.Score\"?"}, {"org.example", "are in a.Score"}};
    for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
        struct error err;
        ck_assert_int_eq(mine_refuse(profile, hints[i][0], &err), -ENODATA);
        ck_assert_msg(strstr(err.message, hints[i][1]), "%s", err.message);
    }
}

TEST(bad_prefixes_are_refused)
{
    CLEANUP(mine_deinit) struct mine mine = {0};
    static const char *const bad[] = {"", "*", " ,a", "com.*.Foo"};
    for (size_t i = 0; i < ARRAY_SIZE(bad); i++)
        ck_assert_int_eq(mine_add(&mine, bad[i], NULL), -EINVAL);
    for (int i = 0; i <= MINE_MAX_PREFIXES; i++)
        ck_assert_int_eq(mine_add(&mine, "a", NULL), i < MINE_MAX_PREFIXES ? 0 : -EINVAL);
}

TEST(the_jdk_and_stubs_are_runtime)
{
    ck_assert(frame_is_runtime((struct frame){"java.util.HashMap.get", BINARY_JAVA}));
    ck_assert(frame_is_runtime((struct frame){"sun/nio/ch/Net.poll", "[jit]"}));
    ck_assert(frame_is_runtime((struct frame){"itable stub", BINARY_JVM}));
    ck_assert(!frame_is_runtime((struct frame){"[GC]", BINARY_JVM}));
    ck_assert(!frame_is_runtime((struct frame){"sunrise.Main.run", BINARY_JAVA}));
}

TEST(a_long_java_name_keeps_its_class_in_a_label)
{
    static const char *const names[][2] = {
        {"org.apache.hadoop.mapreduce.lib.input.LineRecordReader.nextKeyValue",
         "input.LineRecordReader.nextKeyValue~"},
        {"org.apache.hadoop.mapreduce.lib.input.LineRecordReader.<init>", "Reader.{init}~"},
        {"org.acme.AbstractAutowireCapableBeanFactory$DependencyDescriptor.run",
         "AbstractAutowire"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        char label[LABEL_SIZE];
        label_frame((struct frame){names[i][0], BINARY_JAVA}, label);
        ck_assert_msg(strstr(label, names[i][1]), "%s", label);
    }
}
