/* Whole stacks, labels and builds, from records that describe this very process. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <ucontext.h>

#include "base/text.h"
#include "host/clock.h"
#include "host/lines.h"
#include "profiler/batch.h"
#include "profiler/cut_off.h"
#include "tests/unit/unit.h"

enum {
    ABSENT_PID = 5000000,
    CHILD_PID,
    CODE = 0x100000,
};

struct rig {
    struct engine *engine;
    struct profile *profile; /* of the last window */
    struct buffer text;
    uint64_t registers[33];
    uint8_t copy[32768];
    struct record_stacks stacks;
};

static void rig_destroy(struct rig *rig)
{
    engine_destroy(rig->engine);
    profile_destroy(rig->profile);
    buffer_deinit(&rig->text);
    free(rig);
}
DEFINE_CLEANUP(rig_destroy, struct rig *)

static struct rig *rig_create(void)
{
    struct rig *rig = calloc(1, sizeof *rig);
    ck_assert(rig && (rig->engine = engine_create("/proc")));
    engine_scan_only(rig->engine, &(pid_t){getpid()}, 1, &(struct error){0});
    return rig;
}

/* Returns the stack pointer. */
static uint64_t registers_take(const mcontext_t *machine, uint64_t *out)
{
#if defined(__x86_64__)
    static const int order[] = {REG_RAX, REG_RBX, REG_RCX, REG_RDX, REG_RSI, REG_RDI,
                                REG_RBP, REG_RSP, REG_RIP, REG_R8,  REG_R9,  REG_R10,
                                REG_R11, REG_R12, REG_R13, REG_R14, REG_R15};
    for (size_t i = 0; i < ARRAY_SIZE(order); i++)
        out[i] = machine->gregs[order[i]];
    return machine->gregs[REG_RSP];
#else
    memcpy(out, machine->regs, sizeof machine->regs);
    out[31] = machine->sp;
    out[32] = machine->pc;
    return machine->sp;
#endif
}

__attribute__((noinline)) static void planted_inner(struct rig *rig, size_t copy_bytes)
{
    ucontext_t context;
    getcontext(&context);
    off_t top = (off_t)registers_take(&context.uc_mcontext, rig->registers);
    /* Through the kernel, which stops at the stack's end and is not watched by the sanitizer. */
    CLEANUP(close) int fd = open("/proc/self/mem", O_RDONLY);
    ssize_t size = pread(fd, rig->copy, copy_bytes, top);
    ck_assert_int_gt(size, 0);
    rig->stacks = (struct record_stacks){.registers = rig->registers,
                                         .copy = rig->copy,
                                         .copy_bytes = size,
                                         .is_copy_full = (size_t)size == copy_bytes};
}

__attribute__((noinline)) static void planted_outer(struct rig *rig, size_t copy_bytes)
{
    planted_inner(rig, copy_bytes);
    __asm__ volatile("");
}

static void consume(struct rig *rig, struct record record)
{
    record.time_ns = clock_monotonic_ns();
    record.tid = record.pid;
    engine_consume(&record, rig->engine);
}

static void sample_stack(struct rig *rig, pid_t pid)
{
    const struct record_stacks *stacks = &rig->stacks;
    bool is_kernel = stacks->kernel_count > 0;
    uint64_t address = is_kernel ? stacks->kernel[0] : rig->registers[RECORD_REGISTER_OF_ADDRESS];
    consume(rig, (struct record){
                     RECORD_SAMPLE, .pid = pid,
                     .sample = {is_kernel ? SAMPLE_KERNEL : SAMPLE_USER, address, 1, 0, *stacks}});
}

static void sample_leaf(struct rig *rig, pid_t pid, uint64_t address)
{
    consume(rig, (struct record){RECORD_SAMPLE, .pid = pid, .sample = {SAMPLE_USER, address, 1}});
}

static void map(struct rig *rig, pid_t pid, const char *path, struct file_identity identity)
{
    consume(rig,
            (struct record){RECORD_MAP, .pid = pid, .map = {CODE, 2 * CODE, 0, identity, path}});
}

/* A line for each stack that has samples, the leaf first. */
static const char *describe(struct rig *rig, struct profile *profile)
{
    profile_destroy(rig->profile);
    rig->profile = profile;
    buffer_truncate(&rig->text, 0);
    for (int stack = 0; stack < profile_stack_count(profile); stack++) {
        uint64_t samples = profile_stack_tally(profile, stack).samples;
        for (int at = stack; samples && at >= 0; at = profile_stack_caller(profile, at)) {
            struct frame frame = profile_stack_frame(profile, at);
            buffer_printf(&rig->text, "%s%s;", frame.function,
                          frame.binary[0] == '[' ? frame.binary : "");
        }
        if (samples)
            buffer_printf(&rig->text, "%lu\n", samples);
    }
    return buffer_text(&rig->text);
}

static const char *cut_at(struct rig *rig, int64_t end_ns)
{
    struct engine_window window;
    ck_assert_int_eq(engine_cut(rig->engine, end_ns, INT64_MAX, &window), 0);
    return describe(rig, window.profile);
}

static const char *cut(struct rig *rig)
{
    return cut_at(rig, clock_monotonic_ns());
}

static void assert_spans(const char *text, const char *start, const char *end)
{
    ck_assert_msg(text_starts_with(text, start) && text_ends_with(text, end) &&
                      !strchr(text, '\n')[1],
                  "\"%.900s\" is not one stack from %s to %s", text, start, end);
}

TEST(a_stack_is_whole_in_a_peek_across_a_cut_and_through_many_batches)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    planted_outer(rig, sizeof rig->copy);
    sample_stack(rig, getpid());
    int64_t end_ns = clock_monotonic_ns();
    sample_stack(rig, getpid());
    struct engine_window window;
    ck_assert_int_eq(engine_peek(rig->engine, end_ns, &window), 0);
    assert_spans(describe(rig, window.profile), "planted_inner;planted_outer;", ";_start;1\n");
    assert_spans(cut_at(rig, end_ns), "planted_inner;planted_outer;", ";_start;1\n");
    for (int i = 1; i < 5000; i++)
        sample_stack(rig, getpid());
    assert_spans(cut(rig), "planted_inner;planted_outer;", ";_start;5000\n");
}

TEST(a_stack_that_ends_early_says_why)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    planted_outer(rig, 8);
    sample_stack(rig, getpid());
    assert_spans(cut(rig), "planted_inner;", CUT_OFF_COPY_TOO_SHORT "[cut off];1\n");
    sample_stack(rig, ABSENT_PID);
    ck_assert_str_eq(cut(rig), "[unknown][unknown];" CUT_OFF_UNKNOWN_CODE "[cut off];1\n");
}

static void find_schedule(char *line, void *address)
{
    if (text_ends_with(line, " T schedule"))
        *(uint64_t *)address = strtoull(line, NULL, 16);
}

/* Where addresses are hidden, this shows only that the frames are joined. */
TEST(kernel_frames_lie_on_the_user_frames_and_are_whole_without_them)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    uint64_t start = 0;
    lines_read("/proc/kallsyms", find_schedule, &start);
    const char *name = start ? "schedule[kernel];" : "[unknown][kernel];";
    uint64_t chain[200] = {start, start + 1, start};
    rig->stacks = (struct record_stacks){.kernel = chain, .kernel_count = 3};
    sample_stack(rig, 2);
    char expected[128];
    snprintf(expected, sizeof expected, "%s%s", name, name);
    assert_spans(cut(rig), expected, "[kernel];1\n");
    /* A return to the start of a function comes from a call before it. */
    ck_assert(!start || !text_starts_with(rig->text.data + strlen(expected), name));

    planted_outer(rig, sizeof rig->copy);
    rig->stacks.kernel = chain;
    rig->stacks.kernel_count = 2;
    sample_stack(rig, getpid());
    snprintf(expected, sizeof expected, "%s%splanted_inner;planted_outer;", name, name);
    assert_spans(cut(rig), expected, ";_start;1\n");

    consume(rig, (struct record){RECORD_EXEC, .pid = ABSENT_PID});
    sample_stack(rig, ABSENT_PID);
    assert_spans(cut(rig), name, "[kernel];" CUT_OFF_EXEC "[cut off];1\n");

    rig->stacks.kernel_count = ARRAY_SIZE(chain);
    sample_stack(rig, getpid());
    assert_spans(cut(rig), name, "[kernel];" CUT_OFF_TOO_DEEP "[cut off];1\n");
}

static void mark(struct rig *rig, pid_t pid, const char *message)
{
    char path[300];
    snprintf(path, sizeof path, "/memfd:perfgauge:%s (deleted)", message);
    map(rig, pid, path, (struct file_identity){.inode = 9});
}

TEST(a_label_is_inherited_and_ends_with_an_exec_or_an_empty_one)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    size_t binaries = engine_measure(rig->engine).binaries;
    mark(rig, ABSENT_PID, "label:mesh");
    sample_leaf(rig, ABSENT_PID, CODE);
    consume(rig, (struct record){RECORD_FORK, .pid = CHILD_PID, .parent_pid = ABSENT_PID});
    mark(rig, ABSENT_PID, "label:solve: a/b");
    mark(rig, ABSENT_PID, "stop");
    sample_leaf(rig, ABSENT_PID, CODE);
    sample_leaf(rig, CHILD_PID, CODE);
    consume(rig, (struct record){RECORD_EXEC, .pid = CHILD_PID});
    sample_leaf(rig, CHILD_PID, CODE);
    mark(rig, ABSENT_PID, "label:");
    sample_leaf(rig, ABSENT_PID, CODE);
    ck_assert_str_eq(cut(rig), "[unknown][unknown];mesh[label];2\n"
                               "[unknown][unknown];solve: a/b[label];1\n"
                               "[unknown][unknown];2\n");
    ck_assert_uint_eq(engine_measure(rig->engine).binaries, binaries);

    mark(rig, getpid(), "label:io");
    planted_outer(rig, 8);
    sample_stack(rig, getpid());
    assert_spans(cut(rig), "planted_inner;", "[cut off];io[label];1\n");
}

TEST(anonymous_code_is_named_from_the_perf_map_of_the_program_that_ran_it)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    char path[64];
    snprintf(path, sizeof path, "/tmp/perf-%d.map", getpid());
    unit_write_file(path, "100000 10 compiled\n");
    map(rig, getpid(), "//anon", (struct file_identity){0});
    sample_leaf(rig, getpid(), CODE);
    consume(rig, (struct record){RECORD_EXEC, .pid = getpid()});
    CLEANUP(free) char *before_exec = strdup(cut(rig));

    engine_scan_only(rig->engine, &(pid_t){getpid()}, 1, &(struct error){0});
    map(rig, getpid(), "//anon", (struct file_identity){0});
    sample_leaf(rig, getpid(), CODE + 15);
    sample_leaf(rig, getpid(), CODE + 16);
    cut(rig);
    unlink(path);
    ck_assert_str_eq(before_exec, "[unknown][anon];1\n");
    ck_assert_str_eq(rig->text.data, "compiled[jit];1\n[unknown][anon];1\n");
}

TEST(more_places_than_a_batch_holds_are_all_counted)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    uint64_t chain[100];
    rig->stacks = (struct record_stacks){.kernel = chain, .kernel_count = ARRAY_SIZE(chain)};
    for (uint64_t address = 2; address < 2 * PLACES_MAX;) {
        for (size_t i = 0; i < ARRAY_SIZE(chain); i++)
            chain[i] = address++;
        sample_stack(rig, 2);
    }
    assert_spans(cut(rig), "[unknown][kernel];", "[unknown][kernel];328\n");
}

/* A program whose one function is at offset 0x1000, mapped as an exec would. */
static struct stat start_program(struct rig *rig, const char *link_options)
{
    unit_write_file("code.s", ".globl _start\n_start: .skip 16\n.size _start, 8\n");
    char command[256];
    snprintf(command, sizeof command,
             "as code.s -o code.o && ld -z max-page-size=4096 -z separate-code %s code.o -o solver",
             link_options);
    ck_assert_int_eq(system(command), 0); /* NOLINT(cert-env33-c) */
    struct stat info;
    char path[PATH_MAX];
    ck_assert(realpath("solver", path) && stat(path, &info) == 0);
    consume(rig, (struct record){RECORD_EXEC, .pid = ABSENT_PID});
    map(rig, ABSENT_PID, path, (struct file_identity){.device = info.st_dev, .inode = info.st_ino});
    return info;
}

TEST_LOOP(a_program_is_one_build_by_its_id_or_else_its_size_and_date, 2)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    engine_set_event(rig->engine, &(struct sampled_event){"cpu-clock", true});
    cut(rig);
    struct stat info = start_program(rig, _i ? "--build-id=0x0123abcd" : "--build-id=none");
    consume(rig, (struct record){RECORD_FORK, .pid = CHILD_PID, .parent_pid = ABSENT_PID});
    sample_leaf(rig, ABSENT_PID, CODE + 0x1000);
    sample_leaf(rig, CHILD_PID, 77);
    cut(rig);
    ck_assert_str_eq(profile_event(rig->profile)->name, "cpu-clock");
    ck_assert_int_eq(profile_build_count(rig->profile), 1);
    struct build build = profile_build(rig->profile, 0);
    ck_assert(text_ends_with(build.path, "/solver") && !build.is_in_other_root);
    ck_assert_uint_eq(build.samples, 2);
    ck_assert_str_eq(build.build_id, _i ? "0123abcd" : "");
    ck_assert_int_eq(build.size_bytes, _i ? 0 : info.st_size);
    ck_assert_int_eq(build.modified_ns,
                     _i ? 0 : info.st_mtim.tv_sec * NS_PER_SEC + info.st_mtim.tv_nsec);
}

TEST(a_program_that_was_rewritten_before_we_looked_is_no_build)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    start_program(rig, "--build-id=0x01");
    sample_leaf(rig, ABSENT_PID, CODE + 0x1000);
    clock_sleep(20 * NS_PER_MS); /* past a tick of the file system's clock */
    ck_assert_int_eq(system("ld --build-id=0x02 code.o -o new && cat new >solver"), 0); // NOLINT
    ck_assert_str_eq(cut(rig), "[unknown];1\n");
    ck_assert_int_eq(profile_build_count(rig->profile), 0);
}

TEST(a_process_from_before_us_has_its_build_too)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    sample_leaf(rig, getpid(), (uintptr_t)getppid);
    cut(rig);
    ck_assert_int_eq(profile_build_count(rig->profile), 1);
    ck_assert(text_ends_with(profile_build(rig->profile, 0).path, "/unit_profiler"));
}

TEST_LOOP(a_frame_without_a_name_can_keep_its_build_id_and_offset, 2)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    engine_keep_unnamed(rig->engine);
    start_program(rig, _i ? "--build-id=0x0123abcd" : "--build-id=none");
    sample_leaf(rig, ABSENT_PID, CODE + 0x1000);
    sample_leaf(rig, ABSENT_PID, CODE + 0x1009);
    ck_assert_str_eq(cut(rig),
                     _i ? "_start;1\n[unknown 0123abcd+0x1009];1\n" : "_start;1\n[unknown];1\n");
}

TEST(with_partial_records_a_stack_ends_at_a_mapping_that_proc_does_not_show)
{
    CLEANUP(rig_destroy) struct rig *rig = rig_create();
    engine_scan(rig->engine, true, &(struct error){0});
    planted_outer(rig, sizeof rig->copy);
    sample_stack(rig, getpid());
    assert_spans(cut(rig), "planted_inner;planted_outer;", ";_start;1\n");
    consume(rig, (struct record){RECORD_FORK, .pid = CHILD_PID, .parent_pid = getpid()});
    sample_stack(rig, CHILD_PID);
    ck_assert_str_eq(cut(rig), "[unknown][unknown];" CUT_OFF_UNKNOWN_CODE "[cut off];1\n");
    ck_assert_int_eq(profile_build_count(rig->profile), 0);
}
