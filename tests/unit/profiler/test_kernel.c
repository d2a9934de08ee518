#include "host/clock.h"
#include "profiler/symbols/kernel.h"
#include "tests/unit/unit.h"

static const char kallsyms[] = "0000000000000000 A fixed_percpu_data\n"
                               "ffff0000 T _stext\n"
                               "ffff0000 T startup\n"
                               "ffff00f0 T __pfx_schedule\n"
                               "ffff0100 T __sched_text_start\n"
                               "ffff0100 T schedule\n"
                               "ffff0200 t schedule_idle\n"
                               "ffff0300 T _etext\n"
                               "ffff0400 D jiffies\n"
                               "ffff0500 t freed_init\n"
                               "ffff4100 t xfs_last\t[xfs]\n"
                               "ffff4000 t xfs_first\t[xfs]\n"
                               "ffff8000 d xfs_data\t[xfs]\n"
                               "ffff9000 t bpf_prog_old\t[bpf]\n";

static struct kernel_names *names_create(void)
{
    unit_write_file("proc/kallsyms", kallsyms);
    unit_write_file("proc/modules", "xfs 16384 1 - Live 0xffff4000\n");
    return kernel_names_create("proc");
}

static struct frame frame_at(struct kernel_names *names, uint64_t address)
{
    return kernel_names_find(names, address, clock_monotonic_ns());
}

static const struct {
    uint64_t address;
    struct frame frame;
} places[] = {
    {0x10, {FRAME_UNKNOWN, BINARY_KERNEL}},       {0xffff0000, {"startup", BINARY_KERNEL}},
    {0xffff01ff, {"schedule", BINARY_KERNEL}},    {0xffff0200, {"schedule_idle", BINARY_KERNEL}},
    {0xffff0300, {FRAME_UNKNOWN, BINARY_KERNEL}}, {0xffff0500, {FRAME_UNKNOWN, BINARY_KERNEL}},
    {0xffff4010, {"xfs_first", "[xfs]"}},         {0xffff4110, {"xfs_last", "[xfs]"}},
    {0xffff5000, {FRAME_UNKNOWN, BINARY_KERNEL}}, {0xffff9010, {FRAME_UNKNOWN, BINARY_KERNEL}},
};

TEST_LOOP(kernel_addresses_in_gaps_have_no_name, ARRAY_SIZE(places))
{
    CLEANUP(kernel_names_destroy) struct kernel_names *names = names_create();
    struct frame frame = frame_at(names, places[_i].address);
    ck_assert_str_eq(frame.function, places[_i].frame.function);
    ck_assert_str_eq(frame.binary, places[_i].frame.binary);
}

TEST(a_module_in_the_place_of_another_never_gets_its_names)
{
    CLEANUP(kernel_names_destroy) struct kernel_names *names = names_create();
    unit_write_file("proc/modules", "xfs 16384 7 user, Live 0xffff4000\n");
    ck_assert_str_eq(frame_at(names, 0xffff4010).function, "xfs_first");
    unit_write_file("proc/modules", "nfs 16384 1 - Live 0xffff4000\n");
    unit_write_file("proc/kallsyms", "ffff4000 t nfs_read\t[nfs]\n");
    ck_assert_str_eq(frame_at(names, 0xffff4010).function, FRAME_UNKNOWN);
    ck_assert_str_eq(frame_at(names, 0xffff0100).function, "schedule");
    int64_t later_ns = clock_monotonic_ns() + 100 * NS_PER_SEC;
    ck_assert_str_eq(kernel_names_find(names, 0xffff4010, later_ns).function, "nfs_read");
}

TEST(a_bpf_program_has_a_name_while_it_is_loaded)
{
    CLEANUP(kernel_names_destroy) struct kernel_names *names = names_create();
    struct record record = {RECORD_KERNEL_SYMBOL, .symbol = {0xffff9100, 0x20, false, "bpf_new"}};
    kernel_names_apply(names, &record);
    ck_assert_str_eq(frame_at(names, 0xffff911f).function, "bpf_new");
    ck_assert_str_eq(frame_at(names, 0xffff9120).function, FRAME_UNKNOWN);
    record.symbol.is_removed = true;
    kernel_names_apply(names, &record);
    ck_assert_str_eq(frame_at(names, 0xffff911f).function, FRAME_UNKNOWN);
}

TEST(hidden_addresses_are_explained)
{
    unit_write_file("proc/kallsyms", "0000000000000000 T _stext\n0000000000000000 T schedule\n");
    CLEANUP(kernel_names_destroy) struct kernel_names *names = kernel_names_create("proc");
    struct error err;
    ck_assert_int_eq(kernel_names_check(names, &err), -EACCES);
    assert_contains(err.message, "CAP_SYSLOG");
    ck_assert_str_eq(frame_at(names, 0xffff0100).function, FRAME_UNKNOWN);
}
