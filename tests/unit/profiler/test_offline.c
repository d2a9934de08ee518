/* Names by build id and offset: from debug files, MiniDebugInfo and the stubs of arm64. */
#include <fcntl.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "host/clock.h"
#include "host/file.h"
#include "host/untrusted.h"
#include "model/unnamed.h"
#include "profiler/symbols/mini_debug.h"
#include "profiler/symbols/offline.h"
#include "profiler/symbols/reading.h"
#include "tests/unit/unit.h"

#define ID "00112233445566778899aabbccddeeff00112233"

static void PRINTF_LIKE(1, 2) shell(const char *format, ...)
{
    char command[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(command, sizeof command, format, arguments);
    va_end(arguments);
    ck_assert_msg(system(command) == 0, "%s failed", command); /* NOLINT(cert-env33-c) */
}

/* Each function is filled with its own name, by which offset_of() finds it. */
static void build(const char *linker)
{
    unit_write_file("code.s", ".section .rodata\n.skip 5000\n.text\n.globl _start, exported\n"
                              "_start: .skip 4096\n.size _start, 4096\n"
                              "exported: .ascii \"<exported>\"\n.size exported, 10\n"
                              "private: .ascii \"<private>\"\n.size private, 9\n"
                              ".ascii \"<gap>\"\n.data\n.skip 8\n");
    shell("mkdir found && as code.s -o code.o && %s --build-id=0x" ID " code.o -o binary", linker);
}

static uint64_t offset_of(const char *mark)
{
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    ck_assert_int_eq(file_read("binary", 8 << 20, &bytes), 0);
    const char *at = memmem(bytes.data, bytes.size, mark, strlen(mark));
    ck_assert_ptr_nonnull(at);
    return (uint64_t)(at - bytes.data);
}

static struct profile *name_stack(const uint64_t *offsets, size_t count)
{
    CLEANUP(profile_destroy) struct profile *profile = profile_create();
    int stack = PROFILE_NO_CALLER;
    for (size_t i = 0; i < count; i++) {
        struct unnamed_text function = unnamed_format(&(struct unnamed){ID, offsets[i]});
        stack = profile_stack(profile, stack, (struct frame){function.text, "binary"});
    }
    profile_add_portion(profile, (struct portion){77, stack, {3, 30}});
    return profile_name_offline(profile, (char *[]){(char[]){"absent"}, (char[]){"found"}}, 2);
}

/* The names are expected from the last offset to the first. */
static void assert_offsets(const uint64_t *offsets, size_t count, const char *expected)
{
    CLEANUP(profile_destroy) struct profile *named = name_stack(offsets, count);
    struct portion portion = profile_portion(named, profile_portion_count(named) - 1);
    ck_assert(portion.run == 77 && portion.tally.samples == 3 && portion.tally.weight == 30);
    CLEANUP(buffer_deinit) struct buffer text = {0};
    for (int at = portion.stack; at != PROFILE_NO_CALLER; at = profile_stack_caller(named, at))
        buffer_printf(&text, "%s ", profile_stack_frame(named, at).function);
    ck_assert_str_eq(buffer_text(&text), expected);
}

static void assert_names(const char *expected)
{
    assert_offsets(
        (uint64_t[]){offset_of("<gap>"), offset_of("<private>"), offset_of("<exported>")}, 3,
        expected);
}

#define ALL_NAMES "exported private [unknown] "
#define NO_NAMES "[unknown] [unknown] [unknown] "

static const char *const linkers[] = {
    "ld -shared -z separate-code",
    "ld -shared -z noseparate-code",
    "ld -z separate-code",
    "ld -z noseparate-code",
    "ld -z separate-code -z max-page-size=0x10000",
    "ld.lld -shared",
    "ld.lld -z max-page-size=0x10000",
    "ld.lld -z separate-code",
};

TEST_LOOP(a_debug_file_alone_names_the_offsets_of_its_binary, ARRAY_SIZE(linkers))
{
    build(linkers[_i]);
    shell("mkdir found/deep && objcopy --only-keep-debug binary found/deep/anything");
    assert_names(ALL_NAMES);
}

TEST(an_unusual_layout_takes_the_binary_as_well)
{
    build("ld --section-start=.note.gnu.build-id=0x400200 -Ttext=0x800000");
    shell("mkdir -p found/.build-id/00 && objcopy --only-keep-debug binary "
          "found/.build-id/00/%s.debug",
          &ID[2]);
    assert_names(NO_NAMES);
    shell("strip binary -o found/stripped");
    assert_names(ALL_NAMES);
}

TEST(only_a_file_with_that_build_id_counts)
{
    build("ld");
    shell("ld --build-id=sha1 code.o -o found/binary && mkfifo found/fifo && ln -s . found/loop");
    assert_names(NO_NAMES);
    shell("ln -s ../binary found/link");
    assert_names(ALL_NAMES);
}

static void table_learn(struct symbol_table *table, const char *path)
{
    CLEANUP(file_reading_destroy) struct file_reading *reading = calloc(1, sizeof *reading);
    ck_assert(realpath(path, reading->path) && build_id_parse(ID, &reading->identity.build_id));
    file_reading_run(reading);
    ck_assert(reading->status == 0 && symbol_table_merge(table, &reading->symbols) == 0);
}

TEST(a_debug_file_that_comes_later_is_looked_for_when_a_name_is_missing)
{
    build("ld -shared");
    shell("objcopy --only-keep-debug binary later && objcopy -S --add-gnu-debuglink=later binary "
          "found/binary");
    struct symbol_table table = {0};
    table_learn(&table, "found/binary");
    uint64_t private = offset_of("<private>");
    ck_assert(symbol_table_knows(&table, private) && !symbol_table_name(&table, private));
    ck_assert_int_gt(table.doubt_ns, 0);

    table.doubt_ns = clock_monotonic_ns();
    ck_assert(symbol_table_knows(&table, offset_of("<exported>")));
    ck_assert(!symbol_table_knows(&table, private));
    shell("mv later found");
    table_learn(&table, "found/binary");
    ck_assert_pstr_eq(symbol_table_name(&table, private), "private");
    ck_assert_int_eq(table.doubt_ns, 0);
    symbol_table_deinit(&table);
}

static void pack(const char *command)
{
    shell("%s >packed && objcopy -S --add-section .gnu_debugdata=packed binary found/binary",
          command);
}

static void mini_debug_build(void)
{
    build("ld -shared");
    shell("objcopy --only-keep-debug binary mini && objcopy -S --keep-symbol=private mini");
}

TEST(mini_debug_info_adds_to_the_dynamic_symbols)
{
    mini_debug_build();
    pack("xz -0 <mini | head -c 100");
    assert_names("exported [unknown] [unknown] ");
    pack("xz -0 <mini");
    assert_names(ALL_NAMES);
}

TEST(mini_debug_info_that_unpacks_past_the_limit_is_refused)
{
    mini_debug_build();
    shell("truncate -s %d mini", MINI_DEBUG_MAX_BYTES + 1);
    pack("xz -0 <mini");
    CLEANUP(elf_close) struct elf binary = ELF_CLOSED;
    CLEANUP(elf_close) struct elf mini = ELF_CLOSED;
    ck_assert_int_eq(elf_open(&binary, untrusted_open("found/binary")), 0);
    ck_assert_int_eq(mini_debug_open(&binary, &mini), -EFBIG);
}

/* Half of the damage is to the headers, and half to the end, where symbols and sections lie. */
static void damage(const struct buffer *whole, uint64_t *seed, int round)
{
    CLEANUP(close) int fd = open("found/binary", O_WRONLY | O_CREAT | O_TRUNC, 0600);
    size_t size = round % 8 ? whole->size : unit_random(seed) % whole->size;
    ck_assert_int_eq(write(fd, whole->data, size), size);
    for (int hit = 0; hit < 6; hit++) {
        uint64_t noise = unit_random(seed);
        size_t at = hit % 2 ? whole->size - 1 - noise % MIN(whole->size, 1500) : noise % 512;
        ck_assert(at >= size || pwrite(fd, (char *)&noise + 7, 1, (off_t)at) == 1);
    }
}

TEST_LOOP(damaged_debug_files_and_mini_debug_info_do_no_harm, 2)
{
    mini_debug_build();
    if (_i)
        pack("xz -0 --check=none <mini");
    else
        shell("objcopy --only-keep-debug binary found/binary");
    CLEANUP(buffer_deinit) struct buffer whole = {0};
    ck_assert_int_eq(file_read("found/binary", 1 << 20, &whole), 0);
    uint64_t offset = offset_of("<private>");
    uint64_t seed = 11;
    int named = 0;
    for (int round = 0; round < 200; round++) {
        damage(&whole, &seed, round);
        CLEANUP(profile_destroy) struct profile *profile = name_stack(&offset, 1);
        int stack = profile_stack_count(profile) - 1;
        named += strcmp(profile_stack_frame(profile, stack).function, "private") == 0;
    }
    ck_assert(named > 10 && named < 200);
}

TEST_LOOP(the_stubs_of_arm64_are_named_after_their_targets, 2)
{
    unit_write_file("code.s", ".text\nbl sin\nbl cos\n");
    shell("mkdir found && clang --target=aarch64-linux-gnu -c code.s && "
          "ld.lld -shared %s --build-id=0x" ID " code.o -o found/binary 2>/dev/null",
          _i ? "-z force-bti -z pac-plt" : "");
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED;
    ck_assert_int_eq(elf_open(&elf, untrusted_open("found/binary")), 0);
    uint64_t first = elf_section_named(&elf, ".plt")->sh_offset + 32;
    uint64_t second = first + (_i ? 24 : 16);
    assert_offsets((uint64_t[]){first - 16, first, first + 12, second, second + 12}, 5,
                   "cos@plt cos@plt sin@plt sin@plt [unknown] ");
}
