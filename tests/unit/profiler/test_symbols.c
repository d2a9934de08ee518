/* Names from real files, which the assembler makes with functions at known offsets. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "host/clock.h"
#include "host/file.h"
#include "host/untrusted.h"
#include "profiler/engine.h"
#include "profiler/naming.h"
#include "tests/unit/unit.h"

/* Function i takes the first 8 of the 16 bytes at CODE + 16 * i, in the file and in memory. */
enum {
    CODE = 0x100000,
    ABSENT_PID = 5000000,
};

static void shell(const char *command)
{
    ck_assert_msg(system(command) == 0, "%s failed", command); /* NOLINT(cert-env33-c) */
}

static void build(const char *path, const char *prefix, int count, const char *build_id)
{
    CLEANUP(buffer_deinit) struct buffer text = {0};
    buffer_printf(&text, ".text\n");
    for (int i = 0; i < count; i++)
        buffer_printf(&text,
                      "__%1$s%2$d: %1$s%2$d: .skip 16\n.size %1$s%2$d, 8\n.size __%1$s%2$d, 8\n",
                      prefix, i);
    unit_write_file("code.s", text.data);
    buffer_truncate(&text, 0);
    buffer_printf(&text,
                  "as code.s -o code.o && ld -shared -z max-page-size=%1$d -z separate-code "
                  "--build-id=%2$s code.o -o built && cat built >%3$s",
                  CODE, build_id, path);
    shell(text.data);
}

static struct file_reading *reading_of(const char *path, const uint64_t *offsets, size_t count)
{
    struct file_reading *reading = calloc(1, sizeof *reading);
    struct stat info;
    ck_assert(reading && realpath(path, reading->path) && stat(path, &info) == 0);
    reading->identity = (struct file_identity){.device = info.st_dev, .inode = info.st_ino};
    reading->wanted = (struct offsets){calloc(count, sizeof *offsets), count};
    memcpy(reading->wanted.values, offsets, count * sizeof *offsets);
    return reading;
}

TEST_LOOP(an_offset_past_a_function_has_no_name_in_small_and_large_files, 2)
{
    build("file", "f", _i ? 3000 : 100, "sha1");
    uint64_t offsets[] = {CODE + 7, CODE + 8, CODE + 16 * 50 + 9, CODE + 16 * 70};
    CLEANUP(file_reading_destroy) struct file_reading *reading = reading_of("file", offsets, 4);
    file_reading_run(reading);
    struct symbol_table *table = &reading->symbols;
    ck_assert_int_eq(table->is_complete, !_i);
    ck_assert_pstr_eq(symbol_table_name(table, offsets[0]), "f0");
    ck_assert_pstr_eq(symbol_table_name(table, offsets[3]), "f70");
    ck_assert(symbol_table_knows(table, offsets[1]) && symbol_table_knows(table, offsets[2]));
    /* Whatever it claims to know must be so. */
    for (int at = 0; at < 1600; at++) {
        char name[16];
        snprintf(name, sizeof name, "f%d", at / 16);
        if (symbol_table_knows(table, CODE + at))
            ck_assert_pstr_eq(symbol_table_name(table, CODE + at), at % 16 < 8 ? name : NULL);
    }
}

static bool has_name(const char *path)
{
    CLEANUP(file_reading_destroy)
    struct file_reading *reading = reading_of(path, &(uint64_t){CODE}, 1);
    file_reading_run(reading);
    return symbol_table_name(&reading->symbols, CODE) != NULL;
}

TEST_LOOP(a_debug_file_must_belong_to_its_binary, 2)
{
    const char *build_id = _i ? "sha1" : "none";
    build("file", "f", 10, build_id);
    shell("objcopy --only-keep-debug file debug && objcopy -S --add-gnu-debuglink=debug file");
    ck_assert(has_name("file"));
    build("debug", "g", 11, build_id);
    ck_assert(!has_name("file"));
    shell("rm debug && mkfifo debug");
    ck_assert(!has_name("file"));
}

TEST(damaged_files_do_no_harm)
{
    CLEANUP(buffer_deinit) struct buffer whole = {0};
    ck_assert_int_eq(file_read(BUILD_DIR "/tests/loads/split", 1 << 20, &whole), 0);
    CLEANUP(close) int fd = open("file", O_WRONLY | O_CREAT, 0600);
    uint64_t seed = 4;
    int readable = 0;
    for (int round = 0; round < 400; round++) {
        size_t size = round % 8 ? whole.size : unit_random(&seed) % whole.size;
        ck_assert(ftruncate(fd, 0) == 0 && pwrite(fd, whole.data, size, 0) == (ssize_t)size);
        /* The headers and the symbols lie at the two ends. */
        for (int hit = 0; hit < 20; hit++) {
            uint64_t noise = unit_random(&seed);
            size_t at = hit % 4 ? whole.size - 1 - noise % 4096 : noise % 2048;
            ck_assert(at >= size || pwrite(fd, (char *)&noise + 7, 1, (off_t)at) == 1);
        }
        CLEANUP(file_reading_destroy)
        struct file_reading *reading = reading_of("file", &(uint64_t){0x1100}, 1);
        file_reading_run(reading);
        readable += reading->symbols.count > 0;
    }
    ck_assert(readable > 100 && readable < 400);
}

static void engine_map(struct engine *engine, const char *path, bool by_build_id)
{
    CLEANUP(file_reading_destroy) struct file_reading *file = reading_of(path, &(uint64_t){0}, 1);
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED;
    ck_assert_int_eq(elf_open(&elf, untrusted_open(path)), 0);
    if (by_build_id)
        file->identity = (struct file_identity){.build_id = elf.build_id};
    engine_consume(&(struct record){RECORD_MAP, clock_monotonic_ns(), ABSENT_PID, ABSENT_PID,
                                    .map = {0, 2 * CODE, 0, file->identity, file->path}},
                   engine);
}

static int64_t engine_sample(struct engine *engine, enum sample_mode mode, pid_t pid)
{
    int64_t now_ns = clock_monotonic_ns();
    engine_consume(&(struct record){RECORD_SAMPLE, now_ns, pid, pid, .sample = {mode, CODE, 5}},
                   engine);
    return now_ns;
}

static void assert_profile(struct profile *taken, const char *expected)
{
    CLEANUP(profile_destroy) struct profile *profile = taken;
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        struct frame frame = profile_stack_frame(profile, stack);
        uint64_t weight = profile_stack_tally(profile, stack).weight;
        if (weight)
            buffer_printf(&text, "%s %s %lu;", frame.function, frame.binary, weight);
    }
    ck_assert_str_eq(buffer_text(&text), expected);
}

static void assert_window(struct engine *engine, int64_t end_ns, const char *expected)
{
    struct engine_window window;
    ck_assert_int_eq(engine_cut(engine, end_ns, INT64_MAX, &window), 0);
    assert_profile(window.profile, expected);
}

TEST_LOOP(a_file_rewritten_in_place_never_lends_its_names_to_the_other_build, 2)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    build("file", "first", 10, "sha1");
    engine_map(engine, "file", _i);
    assert_window(engine, engine_sample(engine, SAMPLE_USER, ABSENT_PID), "first0 file 5;");

    build("file", "second", 11, "sha1");
    engine_map(engine, "file", _i);
    assert_window(engine, engine_sample(engine, SAMPLE_USER, ABSENT_PID), "second0 file 5;");

    build("file", "third", 12, "sha1");
    engine_map(engine, "file", _i);
    int64_t sampled_ns = engine_sample(engine, SAMPLE_USER, ABSENT_PID);
    build("file", "fourth", 13, "sha1");
    assert_window(engine, sampled_ns, "[unknown] file 5;");
}

TEST(samples_after_the_cut_go_to_the_next_window_and_idle_ones_to_none)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    build("file", "f", 10, "sha1");
    engine_map(engine, "file", true);
    engine_sample(engine, SAMPLE_KERNEL, 0);
    int64_t end_ns = engine_sample(engine, SAMPLE_USER, ABSENT_PID);
    engine_sample(engine, SAMPLE_USER, ABSENT_PID);
    int64_t last_ns = engine_sample(engine, SAMPLE_GUEST, ABSENT_PID);
    assert_window(engine, end_ns, "f0 file 5;");
    assert_window(engine, last_ns, "f0 file 5;[unknown] [guest] 5;");
    for (int i = 0; i < 10000; i++)
        last_ns = engine_sample(engine, SAMPLE_USER, ABSENT_PID);
    assert_window(engine, last_ns, "f0 file 50000;");
    assert_window(engine, last_ns, "");
}

/* No record tells the engine of this. */
static char *map_unseen(char *place, const char *path, off_t offset)
{
    CLEANUP(close) int fd = open(path, O_RDONLY);
    char *area =
        mmap(place, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | (place ? MAP_FIXED : 0), fd, offset);
    ck_assert_ptr_ne(area, MAP_FAILED);
    return area;
}

static void assert_own_sample(struct engine *engine, const char *at, const char *expected)
{
    int64_t now_ns = clock_monotonic_ns();
    engine_consume(&(struct record){RECORD_SAMPLE, now_ns, getpid(), getpid(),
                                    .sample = {SAMPLE_USER, (uintptr_t)at, 5}},
                   engine);
    assert_window(engine, now_ns, expected);
}

TEST(with_partial_records_a_mapping_that_changed_unseen_gives_no_false_name)
{
    build("one", "f", 10, "sha1");
    build("two", "g", 10, "sha1");
    char *code = map_unseen(NULL, "one", CODE);
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    engine_scan(engine, true, &(struct error){0});
    assert_own_sample(engine, code, "f0 one 5;");

    map_unseen(code, "two", CODE);
    assert_own_sample(engine, code, "[unknown] [unknown] 5;");
    assert_own_sample(engine, code, "g0 two 5;");

    /* Another size, so that the change shows even within one tick of the file system's clock. */
    build("two", "h", 11, "sha1");
    map_unseen(code, "two", CODE);
    assert_own_sample(engine, code, "h0 two 5;");

    map_unseen(code, "two", 0);
    assert_own_sample(engine, code, "[unknown] [unknown] 5;");

    engine_map(engine, "one", false);
    assert_window(engine, engine_sample(engine, SAMPLE_USER, ABSENT_PID), "[unknown] [unknown] 5;");
}

TEST(a_file_that_was_too_slow_to_read_is_left_alone_for_a_while)
{
    build("file", "f", 10, "none");
    shell("objcopy --only-keep-debug file debug && truncate -s 64M debug && "
          "objcopy -S --add-gnu-debuglink=debug file");
    CLEANUP(file_reading_destroy) struct file_reading *file = reading_of("file", &(uint64_t){0}, 1);
    struct binaries binaries;
    binaries_init(&binaries);
    struct location location = {binaries_get(&binaries, file->path, &file->identity), CODE,
                                clock_monotonic_ns(), .witness.pid = ABSENT_PID};
    struct readers readers = {0};
    /* On a busy machine the deadline can pass before the reading starts, or be noticed late. */
    while (readers.stuck_count == 0 && !location_is_known(&location))
        naming_learn(&readers, &(const struct location *){&location}, 1,
                     clock_monotonic_ns() + NS_PER_MS);
    ck_assert(naming_should_wait(location.binary, clock_monotonic_ns()));
    while (readers.stuck_count > 0 && readers_run(&readers, &file, 0) == -EBUSY)
        clock_sleep(NS_PER_MS);
    binaries_deinit(&binaries);
}

static void *wait_for_byte(void *fd)
{
    char byte;
    return read(*(int *)fd, &byte, 1) == 1 ? fd : NULL;
}

TEST(a_stuck_reader_blocks_only_its_own_folder_and_only_while_it_is_stuck)
{
    unit_write_file("hung/file", "");
    build("file", "f", 10, "sha1");
    int ends[2];
    ck_assert_int_eq(pipe(ends), 0);
    struct readers readers = {.stuck_count = 1};
    char *hung = realpath("hung/file", NULL);
    readers.stuck[0].job = (struct reader_job){hung, hung, .destroy = free};
    ck_assert_int_eq(pthread_create(&readers.stuck[0].thread, NULL, wait_for_byte, ends), 0);

    CLEANUP(file_reading_destroy)
    struct file_reading *near = reading_of("hung/file", &(uint64_t){0}, 1);
    CLEANUP(file_reading_destroy) struct file_reading *far = reading_of("file", &(uint64_t){0}, 1);
    ck_assert_int_eq(readers_run(&readers, &near, INT64_MAX), -EBUSY);
    ck_assert_int_eq(readers_run(&readers, &far, INT64_MAX), 0);
    close(ends[1]);
    while (readers_run(&readers, &near, INT64_MAX) == -EBUSY)
        clock_sleep(NS_PER_MS);
    ck_assert_uint_eq(readers.stuck_count, 0);
}

static void engine_sample_function(struct engine *engine, int function)
{
    engine_consume(&(struct record){RECORD_SAMPLE, clock_monotonic_ns(), ABSENT_PID, ABSENT_PID,
                                    .sample = {SAMPLE_USER, CODE + 16 * function, 5}},
                   engine);
}

/* As of a second from now, so that no sample is held back. */
static void assert_peek(struct engine *engine, const char *expected)
{
    struct engine_window window;
    ck_assert_int_eq(engine_peek(engine, clock_monotonic_ns() + NS_PER_SEC, &window), 0);
    assert_profile(window.profile, expected);
}

TEST_LOOP(a_peek_reads_only_a_small_file_out_of_turn_and_costs_the_window_no_name, 2)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    int count = _i ? LARGE_FILE_SYMBOLS / 2 : 3000;
    build("file", "f", count, "sha1");
    engine_map(engine, "file", true);
    engine_sample_function(engine, 1);
    assert_peek(engine, "f1 file 5;");
    clock_sleep(100 * NS_PER_MS); /* longer than the small file's pause */
    engine_sample_function(engine, 2000);
    assert_peek(engine, _i ? "f1 file 5;[unknown] file 5;" : "f1 file 5;f2000 file 5;");
    assert_window(engine, clock_monotonic_ns(), "f1 file 5;f2000 file 5;");
}

static void count_origins(UNUSED const struct origin *origins, size_t count, uint64_t *runs,
                          void *total)
{
    *(size_t *)total += count;
    for (size_t i = 0; i < count; i++)
        runs[i] = RUN_SYSTEM;
}

TEST(a_sample_that_waits_for_its_name_does_not_wait_for_its_owner)
{
    CLEANUP(engine_destroy) struct engine *engine = engine_create("/proc");
    size_t asked = 0;
    engine_set_asker(engine, count_origins, &asked);
    build("file", "f", 3000, "sha1");
    engine_map(engine, "file", true);
    for (size_t i = 1; i <= 2; i++) {
        engine_sample_function(engine, (int)i * 1000);
        engine_catch_up(engine, clock_monotonic_ns() + 6 * NS_PER_SEC);
        ck_assert_uint_eq(asked, i);
    }
    assert_window(engine, clock_monotonic_ns(), "f1000 file 5;f2000 file 5;");
    ck_assert_uint_eq(asked, 2);
}
