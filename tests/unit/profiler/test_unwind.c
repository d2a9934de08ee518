/* Walks over planted stacks, by rules that are written out byte by byte. */
#include <dirent.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/clock.h"
#include "profiler/unwind/cache.h"
#include "tests/unit/profiler/planted_code.h"
#include "tests/unit/unit.h"

#define RULES(literal) .rules = {literal, sizeof(literal) - 1}
#define CODE_IS(literal) .code = {literal, sizeof(literal) - 1}
#define WORD(index) (STACK + 8 * (index))
#define SCENE CLEANUP(scene_destroy) struct scene *
#define assert_walk(address, expected) ck_assert_str_eq(scene_walk(scene, address), expected)

enum {
    RBX = 3,
    RBP = 6,
    R10 = 10,
    X29 = 29,
    X30 = 30
};

enum {
    START,
    LEAF,
    FRAMED,
    BARE,
    ON_RBX,
    REALIGNED,
    STUB,
    RESTORER,
    RED_ZONE,
    BARE_RESTORER,
    ON_R10,
    STILL,
};

static const struct planted_function x86_functions[] = {
    [START] = {RULES("\x07\x10")},
    [LEAF] = {RULES("")},
    /* push rbp; mov rsp, rbp; at 0x20 an early leave, and at 0x21 the body again */
    [FRAMED] = {RULES("\x41\x0e\x10\x86\2\x43\x0d\6\x5c\x0a\x0c\7\x08\x41\x0b")},
    [ON_RBX] = {RULES("\x0c\3\x20")},
    /* The CFA is the word at rbp - 8, and rbp is saved where it points. */
    [REALIGNED] = {RULES("\x0f\3\x76\x78\6\x10\6\2\x76\0")},
    /* As the GNU linker has it: rsp + 8, and 8 more from the 11th byte of a stub on */
    [STUB] = {RULES("\x0f\x0b\x77\x08\x80\0\x3f\x1a\x3b\x2a\x33\x24\x22")},
    /* The interrupted rsp, rip and r10 are the first three words. */
    [RESTORER] = {RULES("\x0f\3\x77\0\6\x10\x10\2\x77\x08\x10\x0a\2\x77\x10"),
                  .is_signal_frame = true},
    [RED_ZONE] = {RULES("\x83\2")},
    [BARE_RESTORER] = {CODE_IS("\x90\x48\xc7\xc0\x0f\0\0\0\x0f\x05")},
    [ON_R10] = {RULES("\x0c\x0a\0")},
    [STILL] = {RULES("\x0e\0")},
};

static const struct planted_function arm_functions[] = {
    [START] = {RULES("\x07\x1e")},
    [LEAF] = {RULES("")},
    /* paciasp; stp x29, x30, [sp, #-32]! */
    [FRAMED] = {RULES("\x44\x2d\x44\x0e\x20\x9d\4\x9e\3")},
    /* As older kernels have it: by the frame record, which lacks the interrupted address */
    [RESTORER] = {RULES("\x0c\x1d\0\x11\x1d\0\x11\x1e\x7f"),
                  CODE_IS("\x1f\x20\x03\xd5\x68\x11\x80\xd2\1\0\0\xd4"), true},
    [BARE_RESTORER] = {CODE_IS("\x1f\x20\x03\xd5\x68\x11\x80\xd2\1\0\0\xd4")},
};

static const struct planted_file x86 = {x86_functions, ARRAY_SIZE(x86_functions), .build_id = 1};
static const struct planted_file arm = {arm_functions, ARRAY_SIZE(arm_functions), .is_arm = true,
                                        .build_id = 1};

static uint64_t after_call_in(size_t function)
{
    return address_in(function, 0x11);
}

static struct planted_file with_layout(struct planted_file file, int layout)
{
    file.lacks_header = layout == 1;
    file.lacks_table = layout == 2;
    return file;
}

TEST_LOOP(every_row_of_a_function_leads_to_its_caller_with_or_without_a_table, 3)
{
    struct planted_file file = with_layout(x86, _i);
    SCENE scene = scene_create(&file);
    scene->stack[0] = after_call_in(START);
    assert_walk(address_in(FRAMED, 0), "2+0 0+10 whole");
    assert_walk(address_in(FRAMED, 0x20), "2+20 0+10 whole");
    scene->stack[0] = 0;
    scene->stack[1] = after_call_in(START);
    assert_walk(address_in(FRAMED, 3), "2+3 0+10 whole");
    scene->stack[1] = 0;
    scene->registers[RBP] = WORD(4);
    scene->stack[5] = after_call_in(START);
    assert_walk(address_in(FRAMED, 4), "2+4 0+10 whole");
    assert_walk(address_in(FRAMED, 0x21), "2+21 0+10 whole");
    ck_assert_uint_eq(unwinder_count(scene->unwinder).lookups, 2);
}

TEST(a_call_that_ends_a_function_is_still_in_it)
{
    SCENE scene = scene_create(&x86);
    scene->stack[0] = address_in(LEAF, 0);
    assert_walk(address_in(LEAF, 0), "1+0 0+7f whole");
}

TEST(a_popped_register_is_the_callers_but_one_in_the_red_zone_is_lost)
{
    SCENE scene = scene_create(&x86);
    scene->registers[RBP] = scene->registers[RBX] = WORD(2);
    scene->stack[0] = after_call_in(FRAMED);
    scene->stack[3] = scene->stack[5] = after_call_in(START);
    assert_walk(address_in(FRAMED, 0x20), "2+20 2+10 0+10 whole");
    scene->stack[0] = after_call_in(ON_RBX);
    assert_walk(address_in(LEAF, 0), "1+0 4+10 0+10 whole");
    assert_walk(address_in(RED_ZONE, 0), "8+0 4+10 bad");
}

TEST(expressions_unwind_realigned_frames_and_stubs)
{
    SCENE scene = scene_create(&x86);
    scene->registers[RBP] = WORD(8);
    scene->stack[7] = WORD(20);
    scene->stack[8] = WORD(30);
    scene->stack[19] = after_call_in(FRAMED);
    scene->stack[31] = after_call_in(START);
    assert_walk(address_in(REALIGNED, 0), "5+0 2+10 0+10 whole");
    scene->stack[0] = after_call_in(START);
    scene->stack[1] = after_call_in(START) + 1;
    assert_walk(address_in(STUB, 0x1a), "6+1a 0+10 whole");
    assert_walk(address_in(STUB, 0x1b), "6+1b 0+11 whole");
}

TEST(a_signal_gives_back_the_very_address_and_registers_that_a_call_does_not)
{
    SCENE scene = scene_create(&x86);
    scene->registers[R10] = WORD(10);
    scene->stack[9] = after_call_in(START);
    scene->stack[0] = after_call_in(ON_R10);
    assert_walk(address_in(LEAF, 0), "1+0 a+10 bad");

    scene->stack[0] = address_in(RESTORER, 1);
    scene->stack[1] = WORD(8);
    scene->stack[2] = address_in(ON_R10, 0);
    scene->stack[3] = WORD(10);
    assert_walk(address_in(LEAF, 0), "1+0 7+1 a+0 0+10 whole");
}

TEST(a_return_from_a_signal_is_known_by_its_code)
{
    SCENE scene = scene_create(&x86);
    uint64_t *context = &scene->stack[1 + 5];
    scene->stack[0] = address_in(BARE_RESTORER, 1);
    context[2] = WORD(50);  /* r10 */
    context[15] = WORD(40); /* rsp */
    context[16] = address_in(ON_R10, 0);
    scene->stack[49] = after_call_in(START);
    assert_walk(address_in(LEAF, 0), "1+0 9+1 a+0 0+10 whole");
}

TEST(a_walk_says_why_it_ended)
{
    SCENE scene = scene_create(&x86);
    assert_walk(STACK, "jit unknown");
    assert_walk(address_in(LEAF, 0), "1+0 bad");
    scene->stack[0] = 12345;
    assert_walk(address_in(LEAF, 0), "1+0 unknown");
    scene->stack[0] = after_call_in(STILL);
    assert_walk(address_in(LEAF, 0), "1+0 b+10 bad");
    for (size_t i = 0; i < STACK_WORDS; i++)
        scene->stack[i] = after_call_in(LEAF);
    assert_contains(scene_walk(scene, address_in(LEAF, 0)), "1+10 deep");
    ck_assert_uint_eq(scene->walk.count, UNWIND_MAX_FRAMES);
    scene->copy_bytes = 23;
    assert_walk(address_in(LEAF, 0), "1+0 1+10 1+10 short");
}

TEST_LOOP(frame_pointers_bridge_code_without_rules, 2)
{
    SCENE scene = scene_create(&x86);
    uint64_t bare = _i ? JIT + 1 : after_call_in(BARE);
    scene->registers[RBP] = WORD(4);
    scene->stack[4] = WORD(8);
    scene->stack[5] = JIT + 9;
    scene->stack[9] = after_call_in(LEAF);
    scene->stack[10] = after_call_in(START);
    assert_walk(bare, _i ? "jit jit 1+10 0+10 whole" : "3+11 jit 1+10 0+10 whole");
    scene->stack[4] = 0;
    assert_contains(scene_walk(scene, bare), " jit no rules");
}

TEST(a_frame_pointer_that_is_in_doubt_gives_no_frames)
{
    SCENE scene = scene_create(&x86);
    scene->registers[RBP] = WORD(4);
    scene->stack[5] = after_call_in(LEAF); /* a stale one, with nothing above it */
    assert_walk(JIT, "jit no rules");
    scene->stack[6] = after_call_in(START);
    assert_walk(JIT, "jit 1+10 0+10 whole");
    scene->stack[0] = after_call_in(FRAMED); /* before the push: this caller would be skipped */
    assert_walk(JIT, "jit no rules");
    scene->stack[0] = WORD(4); /* and just after it */
    assert_walk(JIT, "jit no rules");
}

TEST(stubs_without_rules_are_known_by_their_instructions)
{
    struct planted_file file = x86;
    file.plt = BYTES("\xff\x35....\xff\x25........"
                     "\xff\x25....\x68....\xe9....");
    SCENE scene = scene_create(&file);
    for (size_t i = 0; i < 3; i++)
        scene->stack[i] = address_in(START, i + 1);
    assert_walk(BASE + PLT + 16, "plt 0+0 whole");
    assert_walk(BASE + PLT + 22, "plt 0+0 whole");
    assert_walk(BASE + PLT + 27, "plt 0+1 whole");
    assert_walk(BASE + PLT, "plt 0+1 whole");
    assert_walk(BASE + PLT + 6, "plt 0+2 whole");
}

TEST_LOOP(the_loaders_entry_is_outermost_but_a_librarys_is_not, 2)
{
    struct planted_file file = x86;
    file.entry = address_in(BARE, 8);
    file.needs_library = _i;
    SCENE scene = scene_create(&file);
    assert_walk(address_in(BARE, 7), "3+7 no rules");
    assert_walk(address_in(BARE, 9), _i ? "3+9 no rules" : "3+9 whole");
}

TEST(arm_leaves_and_stubs_return_by_the_link_register_whose_signature_is_stripped)
{
    const uint64_t signature = UINT64_C(0x2b) << 48;
    struct planted_file file = arm;
    file.plt = BYTES("\xf0\x7b\xbf\xa9............................................");
    SCENE scene = scene_create(&file);
    scene->registers[X30] = after_call_in(FRAMED) | signature;
    scene->stack[1] = after_call_in(START) | signature;
    scene->stack[3] = after_call_in(START) + 1;
    assert_walk(address_in(LEAF, 0), "1+0 2+10 0+10 whole");
    assert_walk(address_in(FRAMED, 4), "2+4 2+10 0+10 whole");
    assert_walk(address_in(FRAMED, 8), "2+8 0+10 whole");
    assert_walk(BASE + PLT + 32, "plt 2+10 0+10 whole");
    assert_walk(BASE + PLT + 4, "plt 2+10 0+11 whole");
    scene->registers[X30] = after_call_in(LEAF); /* a leaf has called nothing */
    assert_walk(address_in(LEAF, 0), "1+0 1+10 bad");
}

TEST_LOOP(an_arm_signal_frame_keeps_the_interrupted_leaf_whatever_the_rules_say, 2)
{
    SCENE scene = scene_create(&arm);
    uint64_t *context = &scene->stack[312 / 8];
    scene->registers[X30] = address_in(_i ? RESTORER : BARE_RESTORER, 4);
    context[30] = after_call_in(FRAMED);
    context[31] = WORD(500);
    context[32] = address_in(LEAF, 0);
    scene->stack[501] = after_call_in(START);
    assert_walk(address_in(LEAF, 8),
                _i ? "1+8 7+4 1+0 2+10 0+10 whole" : "1+8 9+4 1+0 2+10 0+10 whole");
}

TEST(arm_code_without_rules_leads_back_to_code_with_them)
{
    SCENE scene = scene_create(&arm);
    scene->registers[X29] = WORD(10);
    scene->registers[X30] = after_call_in(FRAMED);
    scene->stack[11] = after_call_in(START);
    assert_walk(JIT, "jit 2+10 0+10 whole"); /* with no frame of its own */
    scene->registers[X29] = WORD(2);
    scene->stack[2] = WORD(10);
    scene->stack[3] = after_call_in(FRAMED);
    assert_walk(JIT, "jit 2+10 0+10 whole");
    scene->registers[X30] = JIT + 8; /* after a call */
    assert_walk(JIT, "jit 2+10 0+10 whole");
}

static struct scene *scene_in_leaf(uint8_t build_id)
{
    struct planted_file file = x86;
    file.build_id = build_id;
    struct scene *scene = scene_create(&file);
    scene->stack[0] = after_call_in(START);
    scene->stack[1] = after_call_in(START) + 1;
    return scene;
}

static void write_other_build(uint8_t build_id)
{
    const struct planted_function functions[] = {x86_functions[START], {RULES("\x0e\x10")}};
    planted_file_write(&(struct planted_file){functions, 2, .build_id = build_id}, "file");
}

static int open_file_count(void)
{
    int count = 0;
    DIR *folder = opendir("/proc/self/fd");
    ck_assert_ptr_nonnull(folder);
    while (readdir(folder))
        count++;
    closedir(folder);
    return count;
}

TEST(a_thousand_processes_share_the_rules_and_no_file_stays_open)
{
    SCENE scene = scene_in_leaf(1);
    int before = open_file_count();
    for (int i = 0; i < 1000; i++) {
        scene_start_process(scene, "file", 1);
        assert_walk(address_in(LEAF, 0), "1+0 0+10 whole");
        assert_walk(address_in(BARE, 0), "3+0 no rules");
        ck_assert_int_eq(open_file_count(), before + (i == 0));
        unwinder_let_go(scene->unwinder);
    }
    ck_assert_uint_eq(unwinder_count(scene->unwinder).lookups, 3);
    ck_assert_int_eq(open_file_count(), before);
}

TEST(another_build_gives_no_rules_and_is_not_tried_for_each_sample)
{
    SCENE scene = scene_in_leaf(1);
    write_other_build(2);
    for (int i = 0; i < 3; i++)
        assert_walk(address_in(LEAF, 0), "1+0 unreadable");
    ck_assert_uint_eq(unwinder_count(scene->unwinder).lookups, 1);
    scene_start_process(scene, "file", 2);
    assert_walk(address_in(LEAF, 0), "1+0 0+11 whole");
}

static int64_t changed_ns(void)
{
    struct stat info;
    ck_assert_int_eq(stat("file", &info), 0);
    return info.st_ctim.tv_sec * NS_PER_SEC + info.st_ctim.tv_nsec;
}

TEST(an_inode_that_is_rewritten_has_its_rules_only_for_later_mappings)
{
    SCENE scene = scene_in_leaf(0);
    int64_t mapped_ns = clock_wall_ns();
    struct mappings old = mappings_copy(&scene->mappings, INT64_MAX);
    assert_walk(address_in(LEAF, 0), "1+0 0+10 whole");
    do
        write_other_build(0);
    while (changed_ns() <= mapped_ns + NS_PER_MS);
    scene_start_process(scene, "file", 0);
    assert_walk(address_in(LEAF, 0), "1+0 0+11 whole");
    mappings_clear(&scene->mappings, &scene->binaries);
    scene->mappings = old;
    assert_walk(address_in(LEAF, 0), "1+0 unreadable");
}

static void keep(void *work UNUSED)
{
}

static void *wait_for_byte(void *fd)
{
    char byte;
    return read(*(int *)fd, &byte, 1) == 1 ? fd : NULL;
}

TEST(a_hung_folder_and_a_past_deadline_cost_only_the_rules_that_they_hold_up)
{
    SCENE scene = scene_in_leaf(1);
    unit_write_file("hung/file", "");
    planted_file_write(&x86, "hung/file");
    char path[PATH_MAX];
    int ends[2];
    ck_assert(realpath("hung/file", path) && pipe(ends) == 0);
    struct reader_job job = {path, ends, wait_for_byte, keep};
    while (readers_run_job(&scene->readers, job, clock_monotonic_ns() + NS_PER_MS) != -ETIMEDOUT)
        continue;
    scene_start_process(scene, "hung/file", 1);
    assert_walk(address_in(LEAF, 0), "1+0 unreadable");
    scene_start_process(scene, "file", 1);
    assert_walk(address_in(LEAF, 0), "1+0 0+10 whole");

    scene->deadline_ns = 0;
    assert_walk(address_in(LEAF, 0), "1+0 0+10 whole");
    assert_walk(address_in(FRAMED, 0), "2+0 unreadable");
    scene->deadline_ns = INT64_MAX;
    assert_walk(address_in(FRAMED, 0), "2+0 0+10 whole");

    scene_start_process(scene, "hung/file", 1);
    close(ends[1]);
    while (strstr(scene_walk(scene, address_in(LEAF, 0)), "unreadable"))
        clock_sleep(NS_PER_MS);
}

size_t allocated_bytes(void) __asm__("__sanitizer_get_current_allocated_bytes");

/* Each function has a row for each byte, so the rows overflow both a lookup and the cache. */
TEST_LOOP(more_rules_than_fit_stay_right_within_a_megabyte, 2)
{
    enum {
        COUNT = RULE_CACHE_ROWS / FUNCTION_BYTES + 50
    };
    char rules[3 * FUNCTION_BYTES];
    for (size_t i = 0; i < FUNCTION_BYTES; i++)
        memcpy(rules + 3 * i, (char[]){0x13, (char)(0x7f - i % 50), 0x41}, 3);
    struct planted_function functions[COUNT] = {x86_functions[START]};
    for (size_t i = 1; i < COUNT; i++)
        functions[i].rules = (struct bytes){rules, sizeof rules};
    struct planted_file file = with_layout((struct planted_file){functions, .count = COUNT}, _i);
    size_t before = allocated_bytes();
    SCENE scene = scene_create(&file);
    for (size_t i = 0; i < 50; i++)
        scene->stack[i] = address_in(START, i + 1);
    for (size_t offset = FUNCTION_BYTES; offset < COUNT * FUNCTION_BYTES; offset += 61) {
        scene_walk(scene, address_in(0, offset));
        ck_assert_uint_eq(scene->walk.frames[1].address,
                          address_in(START, offset % FUNCTION_BYTES % 50));
    }
    ck_assert_uint_gt(unwinder_count(scene->unwinder).dropped, 0);
    ck_assert_uint_lt(allocated_bytes() - before, 1 << 20);
}

/* Even functions keep their return address one word further up than odd ones. */
static void write_many(struct planted_function *functions, size_t count, bool is_swapped)
{
    functions[0] = x86_functions[START];
    for (size_t i = 1; i < count; i++)
        functions[i] = (i + is_swapped) % 2 ? x86_functions[LEAF]
                                            : (struct planted_function){RULES("\x0e\x10")};
    planted_file_write(&(struct planted_file){functions, .count = count}, "file");
}

TEST(a_file_that_is_often_missed_is_read_once_for_all_its_rules_until_it_changes)
{
    struct planted_function functions[60];
    SCENE scene = scene_in_leaf(0);
    scene->stack[0] = address_in(START, 1);
    scene->stack[1] = address_in(START, 2);
    for (size_t build = 0; build < 2; build++) {
        int64_t mapped_ns = clock_wall_ns();
        do
            write_many(functions, ARRAY_SIZE(functions), build);
        while (changed_ns() <= mapped_ns + NS_PER_MS);
        scene_start_process(scene, "file", 0);
        for (size_t i = 1; i < ARRAY_SIZE(functions); i++) {
            scene_walk(scene, address_in(i, 0));
            ck_assert_uint_eq(scene->walk.frames[1].address,
                              address_in(START, (i + build + 1) % 2));
        }
        ck_assert_uint_le(unwinder_count(scene->unwinder).lookups, 9 * (build + 1));
    }
}

static uint64_t random_word(uint64_t *seed)
{
    uint64_t number = unit_random(seed);
    uint64_t choices[] = {address_in(0, number / 4 % (12 * FUNCTION_BYTES)),
                          WORD(number / 4 % STACK_WORDS), JIT + 1, number};
    return choices[number % 4];
}

static void damage(struct buffer *bytes, size_t rules_start, uint64_t *seed)
{
    for (uint64_t left = unit_random(seed) % 8; left > 0; left--) {
        uint64_t number = unit_random(seed);
        size_t at =
            number % 8 ? rules_start + number / 8 % (bytes->size - rules_start) : number / 8 % 600;
        bytes->data[at] = (char)(number >> 40 & (number >> 39 & 1 ? 0xff : 0x1f));
    }
    if (unit_random(seed) % 8 == 0)
        buffer_truncate(bytes, rules_start + unit_random(seed) % (bytes->size - rules_start));
}

TEST_LOOP(damaged_files_and_random_stacks_end_every_walk_within_the_mappings, 6)
{
    uint64_t seed = _i + 1;
    struct planted_file file = with_layout(_i % 2 ? arm : x86, _i / 2);
    SCENE scene = scene_create(&file);
    size_t callers = 0;
    for (int round = 0; round < 30; round++) {
        CLEANUP(buffer_deinit) struct buffer bytes = {0};
        file.build_id = (uint8_t)(round % 255 + 1);
        damage(&bytes, planted_file_build(&file, &bytes), &seed);
        char path[16];
        snprintf(path, sizeof path, "%d", round);
        planted_bytes_write(path, bytes.data, bytes.size);
        scene_start_process(scene, path, file.build_id);
        for (size_t i = 0; i < STACK_WORDS; i++)
            scene->stack[i] = scene->registers[i % MACHINE_COLUMNS] = random_word(&seed);
        scene->registers[scene->machine.stack_column] = STACK;
        for (size_t function = 0; function < file.count; function++) {
            scene->copy_bytes = unit_random(&seed) % sizeof scene->stack;
            scene_walk(scene, address_in(function, unit_random(&seed) % FUNCTION_BYTES));
            for (size_t i = 1; i < scene->walk.count; i++, callers++)
                ck_assert_ptr_nonnull(scene->walk.frames[i].mapping);
        }
    }
    ck_assert_uint_gt(callers, 0);
}
