/* Perf maps. The test's own process stands for the runtime, so its map is in the real /tmp. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host/clock.h"
#include "profiler/symbols/jit_process.h"
#include "profiler/symbols/perf_map.h"
#include "tests/unit/unit.h"

struct runtime {
    pid_t pid;
    int64_t began_ns;
    char path[32];
    struct readers readers;
    struct jit_names *names;
};

static void runtime_start(struct runtime *runtime, pid_t pid)
{
    *runtime = (struct runtime){.pid = pid};
    snprintf(runtime->path, sizeof runtime->path, "/tmp/perf-%d.map", pid);
    unlink(runtime->path);
    runtime->names = jit_names_create(&runtime->readers);
}

static void runtime_end_at_exit(struct runtime *runtime)
{
    unlink(runtime->path);
    jit_names_destroy(runtime->names);
    readers_deinit(&runtime->readers);
}

#define RUNTIME(name)                                                                              \
    CLEANUP(runtime_end) struct runtime name;                                                      \
    runtime_start(&(name), getpid())

static void append(const struct runtime *runtime, const char *text)
{
    CLEANUP(close) int fd = open(runtime->path, O_WRONLY | O_CREAT | O_APPEND, 0600);
    ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
}

/* A time that the dates of files can tell from every write so far. */
static int64_t next_tick(void)
{
    clock_sleep(FILE_CLOCK_TICK_NS + NS_PER_MS);
    return clock_monotonic_ns();
}

static void name_note(UNUSED size_t index, const char *name, void *out)
{
    snprintf(out, 64, "%s", name);
}

static void assert_name_at(struct runtime *runtime, int64_t time_ns, uint64_t address,
                           const char *expected)
{
    char name[64] = "";
    struct jit_point point = {runtime->pid, runtime->pid, time_ns, address, runtime->began_ns};
    jit_names_find(runtime->names, &point, 1, INT64_MAX, name_note, name);
    ck_assert_str_eq(name, expected);
}

static void assert_name(struct runtime *runtime, uint64_t address, const char *expected)
{
    assert_name_at(runtime, clock_monotonic_ns(), address, expected);
}

TEST(the_lines_of_node_python_and_java_are_understood)
{
    RUNTIME(runtime);
    append(&runtime, "1000 40 JS:*hot /srv/a b.js:1:13\n"
                     "7f0000002000 b py::Mesh.refine:/srv/mesh.py\n"
                     "no line\n\n-1 8 minus\nffffffffffffffff 10 wraps\n"
                     "0x0000000000003000 0x0000000000000010 int A.b()\n");
    assert_name(&runtime, 0x103f, "JS:*hot /srv/a b.js:1:13");
    assert_name(&runtime, 0x1040, "");
    assert_name(&runtime, 0x7f000000200a, "py::Mesh.refine:/srv/mesh.py");
    assert_name(&runtime, 0x3000, "int A.b()");
    assert_name(&runtime, UINT64_MAX, "");
}

TEST(a_half_written_line_waits_for_its_end)
{
    RUNTIME(runtime);
    append(&runtime, "1000 10 first\n2000 10 sec");
    assert_name(&runtime, 0x1000, "first");
    assert_name(&runtime, 0x2000, "");
    append(&runtime, "ond\n");
    assert_name(&runtime, 0x2000, "second");
}

TEST_LOOP(code_that_was_replaced_after_a_sample_does_not_name_it, 2)
{
    RUNTIME(runtime);
    append(&runtime, "1000 100 old\n2000 10 lasting\n");
    int64_t before_ns = next_tick();
    if (_i)
        assert_name(&runtime, 0x1000, "old");
    before_ns = _i ? clock_monotonic_ns() : before_ns;
    append(&runtime, "1000 10 new\n");
    assert_name_at(&runtime, before_ns, 0x1000, "");
    assert_name_at(&runtime, before_ns, 0x2000, "lasting");
    assert_name(&runtime, 0x1000, "new");
    assert_name(&runtime, 0x1080, "");
    assert_name_at(&runtime, before_ns, 0x1000, "");
}

TEST(a_map_that_is_written_anew_names_only_later_samples)
{
    RUNTIME(runtime);
    append(&runtime, "1000 10 old\n");
    assert_name(&runtime, 0x1000, "old");
    int64_t before_ns = clock_monotonic_ns();
    ck_assert_int_eq(truncate(runtime.path, 0), 0);
    append(&runtime, "1000 10 new\n2000 10 more\n");
    assert_name_at(&runtime, before_ns, 0x1000, "");
    assert_name(&runtime, 0x1000, "new");
}

TEST(a_link_a_fifo_and_a_stale_map_are_ignored)
{
    RUNTIME(runtime);
    char other[48];
    snprintf(other, sizeof other, "%s.other", runtime.path);
    append(&runtime, "1000 10 name\n");
    ck_assert_int_eq(link(runtime.path, other), 0);
    assert_name(&runtime, 0x1000, "");
    ck_assert(unlink(runtime.path) == 0 && symlink(other, runtime.path) == 0);
    assert_name(&runtime, 0x1000, "");
    ck_assert(unlink(runtime.path) == 0 && mkfifo(runtime.path, 0600) == 0);
    assert_name(&runtime, 0x1000, "");
    ck_assert_int_eq(rename(other, runtime.path), 0);
    assert_name(&runtime, 0x1000, "name");

    runtime.began_ns = next_tick(); /* an exec */
    assert_name(&runtime, 0x1000, "");
    runtime.began_ns = 0;
    struct timespec hour_ago = {.tv_sec = time(NULL) - 3600};
    ck_assert(utimensat(AT_FDCWD, runtime.path, (struct timespec[]){hour_ago, hour_ago}, 0) == 0);
    assert_name(&runtime, 0x1000, "");
}

TEST(a_sample_from_before_the_process_began_is_of_another_with_its_pid)
{
    RUNTIME(runtime);
    append(&runtime, "1000 10 name\n");
    assert_name_at(&runtime, clock_monotonic_ns() - 600 * NS_PER_SEC, 0x1000, "");
}

TEST(a_process_that_has_just_ended_keeps_its_map_but_gets_no_other)
{
    pid_t pid = fork();
    if (pid == 0)
        _exit(sleep(10));
    CLEANUP(runtime_end) struct runtime runtime;
    runtime_start(&runtime, pid);
    append(&runtime, "1000 10 early\n");
    assert_name(&runtime, 0x1000, "early");
    append(&runtime, "2000 10 late\n");
    int64_t sampled_ns = clock_monotonic_ns();
    ck_assert(kill(pid, SIGKILL) == 0 && waitpid(pid, NULL, 0) == pid);
    assert_name_at(&runtime, sampled_ns, 0x2000, "late");
    unlink(runtime.path);
    append(&runtime, "3000 100 written by the next process with that pid\n");
    assert_name_at(&runtime, sampled_ns, 0x3000, "");
}

TEST(of_a_huge_map_the_end_is_read)
{
    RUNTIME(runtime);
    append(&runtime, "1000 10 early\n");
    ck_assert_int_eq(truncate(runtime.path, INT64_C(1) << 34), 0);
    append(&runtime, "\n2000 10 late\n");
    assert_name_at(&runtime, next_tick(), 0x2000, "late");
    assert_name(&runtime, 0x1000, "");
}

static void name_count(UNUSED size_t index, UNUSED const char *name, void *count)
{
    ++*(size_t *)count;
}

TEST(the_names_that_one_process_may_hold_are_bounded)
{
    RUNTIME(runtime);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    struct jit_point points[300];
    for (size_t i = 0; i < ARRAY_SIZE(points); i++) {
        buffer_printf(&text, "%zx 1 %05000zu\n", i + 1, i);
        points[i] = (struct jit_point){getpid(), getpid(), clock_monotonic_ns(), i + 1, 0};
    }
    append(&runtime, text.data);
    size_t named = 0;
    jit_names_find(runtime.names, points, ARRAY_SIZE(points), INT64_MAX, name_count, &named);
    ck_assert(named > 100 && named <= JIT_MAX_PROCESS_BYTES / PROFILE_MAX_NAME);
    assert_name(&runtime, 300, "000000000000000000000000000000000000000000000000000000000000000");
}

enum {
    SPACE_BYTES = 256,
};

/* Which line's code is at each address, as the runtime knows it; 0 for none. */
static void code_place(int *owners, int line, size_t start, size_t end)
{
    for (size_t at = start; at < end; at++)
        for (int old = owners[at], i = 0; old && i < SPACE_BYTES; i++)
            owners[i] = owners[i] == old ? 0 : owners[i];
    for (size_t at = start; at < end; at++)
        owners[at] = line;
}

struct samples {
    struct jit_point points[40];
    int truths[40];
    size_t count;
    size_t named;
};

static void name_check(size_t index, const char *name, void *context)
{
    struct samples *samples = context;
    ck_assert_int_eq(strtol(name, NULL, 10), samples->truths[index]);
    samples->named++;
}

TEST(whatever_the_order_of_writes_samples_and_readings_no_name_is_false)
{
    RUNTIME(runtime);
    int owners[SPACE_BYTES] = {0};
    struct samples samples = {0};
    uint64_t seed = 7;
    for (int line = 1; line <= 3000; line++) {
        size_t start = unit_random(&seed) % (SPACE_BYTES - 16);
        size_t size = 1 + unit_random(&seed) % 16;
        if (unit_random(&seed) % 4 == 0) {
            char text[48];
            snprintf(text, sizeof text, "%zx %zx %d\n", start, size, line);
            append(&runtime, text);
            code_place(owners, line, start, start + size);
        } else if (owners[start]) {
            samples.truths[samples.count] = owners[start];
            samples.points[samples.count++] =
                (struct jit_point){getpid(), getpid(), clock_monotonic_ns(), start, 0};
        }
        if (samples.count == ARRAY_SIZE(samples.points) || unit_random(&seed) % 30 == 0) {
            jit_names_find(runtime.names, samples.points, samples.count, INT64_MAX, name_check,
                           &samples);
            samples.count = 0;
        }
    }
    ck_assert_uint_gt(samples.named, 200);
}

TEST(damaged_maps_do_no_harm)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (int i = 1; i <= 1500; i++)
        buffer_printf(&text, "%x 10 function%0*d\n", i * 16, i == 700 ? 70000 : 0, i);
    CLEANUP(close) int fd = open("map", O_RDWR | O_CREAT, 0600);
    uint64_t seed = 3;
    int named = 0;
    for (int round = 0; round < 60; round++) {
        size_t size = round % 4 ? text.size : unit_random(&seed) % text.size;
        ck_assert(ftruncate(fd, 0) == 0);
        ck_assert_int_eq(pwrite(fd, text.data, size, 0), size);
        for (int hit = 0; hit < 300; hit++) {
            uint64_t noise = unit_random(&seed);
            ck_assert_int_eq(pwrite(fd, &"\n f0x\0\377"[noise % 7], 1, (noise >> 8) % size), 1);
        }
        struct perf_map_spot spots[] = {{.address = 16}, {.address = 11200}, {.address = 24000}};
        struct perf_map_part part = {fd, round % 2, size, INT64_MAX};
        ck_assert_int_ge(perf_map_find(&part, spots, ARRAY_SIZE(spots)), 0);
        for (size_t i = 0; i < ARRAY_SIZE(spots); i++) {
            CLEANUP(free) char *name = spots[i].is_named ? perf_map_name(fd, &spots[i].line) : NULL;
            named += name != NULL;
        }
    }
    ck_assert(named > 60 && named < 180);
}
