#include "base/buffer.h"
#include "host/cgroups.h"
#include "host/tracefs.h"
#include "tests/unit/unit.h"

#define V2_MOUNT "46 36 0:42 / /cg/uni\\040fied rw shared:1 - cgroup2 cgroup2 rw\n"

TEST(hierarchies_are_matched_with_their_mounts)
{
    unit_write_file("self/cgroup", "4:cpuset:/\n3:cpu,cpuacct:/a\n2:name=systemd:/\n0::/b:c\n");
    unit_write_file("self/mountinfo",
                    "37 36 0:33 /pod/one /inner rw - cgroup cgroup rw,cpu,cpuacct\n"
                    "38 36 0:33 /pod /cg/cpu rw - cgroup cgroup rw,cpu,cpuacct\n"
                    "39 36 0:34 / /cg/systemd rw - cgroup cgroup rw,xattr,name=systemd\n" V2_MOUNT);
    struct hierarchies all = {0};
    hierarchies_load(&all, "self", "");
    ck_assert_int_eq(all.count, 3);
    ck_assert_int_eq(hierarchies_find(&all, 4), -1);
    ck_assert_str_eq(all.list[all.of_perf].mount, "/cg/uni fied");
    ck_assert_str_eq(all.list[hierarchies_find(&all, 2)].mount, "/cg/systemd");

    const struct hierarchy *cpu = &all.list[hierarchies_find(&all, 3)];
    ck_assert_str_eq(cpu->mount, "/cg/cpu");
    ck_assert_str_eq(hierarchy_locate(cpu, "/pod/one"), "/one");
    ck_assert_str_eq(hierarchy_locate(cpu, "/pod"), "/");
    ck_assert_ptr_null(hierarchy_locate(cpu, "/pods"));
}

TEST(perf_follows_its_controller_to_a_hierarchy_that_is_mounted_later)
{
    unit_write_file("self/cgroup", "0::/\n");
    unit_write_file("self/mountinfo", V2_MOUNT);
    struct hierarchies all = {0};
    hierarchies_load(&all, "self", "");
    unit_write_file("self/cgroup", "5:perf_event:/\n0::/\n");
    hierarchies_load(&all, "self", "");
    ck_assert_int_eq(all.of_perf, -1);
    unit_write_file("self/mountinfo", V2_MOUNT "9 3 0:3 / /perf rw - cgroup x rw,perf_event\n");
    hierarchies_load(&all, "self", "");
    ck_assert_int_eq(all.count, 2);
    ck_assert_int_eq(all.of_perf, 1);
}

TEST(only_the_mounts_in_the_given_folder_count)
{
    unit_write_file("self/cgroup", "3:cpu:/\n0::/\n");
    unit_write_file("self/mountinfo", "1 0 0:42 / /sys/fs/cgroup ro - cgroup2 cgroup2 rw\n"
                                      "2 0 0:43 / /hostile/cpu ro - cgroup cgroup rw,cpu\n"
                                      "3 0 0:42 /../.. /host/cg ro - cgroup2 cgroup2 rw\n");
    struct hierarchies all = {0};
    hierarchies_load(&all, "self", "/host");
    ck_assert_int_eq(all.count, 1);
    ck_assert_str_eq(all.list[0].mount, "/host/cg");
    ck_assert(!all.list[0].is_whole);
}

/* The top of a procfs has the same inode as that of a hierarchy. */
TEST(the_top_is_found_from_inside_a_cgroup_namespace)
{
    unit_write_file("self/cgroup", "0::/\n");
    unit_write_file("self/mountinfo", "1 0 0:42 / /proc/self ro - cgroup2 cgroup2 rw\n"
                                      "2 0 0:42 /../../.. /proc ro - cgroup2 cgroup2 rw\n"
                                      "3 0 0:42 /.. /proc/sys ro - cgroup2 cgroup2 rw\n");
    struct hierarchies all = {0};
    hierarchies_load(&all, "self", "");
    ck_assert_str_eq(all.list[0].mount, "/proc");
    ck_assert(all.list[0].is_whole);
    ck_assert_str_eq(hierarchy_locate(&all.list[0], "/kubepods/pod1"), "/kubepods/pod1");
}

static void on_pid(pid_t pid, void *text)
{
    buffer_printf(text, " %d", pid);
}

static void on_folder(const char *path, uint64_t inode UNUSED, void *text)
{
    buffer_printf(text, "[%s]", path);
    cgroup_list_processes("top", path, on_pid, text);
}

TEST(a_walk_gives_parents_first_and_leaves_out_hidden_processes)
{
    unit_write_file("top/a/b/cgroup.procs", "7\n0\n9\n");
    CLEANUP(buffer_deinit) struct buffer text = {0};
    cgroup_walk("top", "/", on_folder, &text);
    cgroup_walk("top", "/a/b", on_folder, &text);
    cgroup_walk("top", "/gone", on_folder, &text);
    ck_assert_str_eq(text.data, "[/][/a][/a/b] 7 9[/a/b] 7 9");
}

TEST(tracepoint_fields_are_found_by_their_whole_names)
{
    const char *format = "name: x\nID: 544\nformat:\n"
                         "\tfield:int common_pid;\toffset:0;\tsize:4;\tsigned:1;\n"
                         "\tfield:int pid;\toffset:4;\tsize:4;\tsigned:1;\n"
                         "\tfield:__data_loc char[] path;\toffset:8;\tsize:4;\tsigned:0;\n";
    struct perf_code code;
    struct trace_field fields[2];
    ck_assert_int_eq(tracefs_parse(format, &code, (const char *[]){"id", NULL}, fields), -ENOENT);
    ck_assert_int_eq(tracefs_parse(format, &code, (const char *[]){"pid", "path", NULL}, fields),
                     0);
    ck_assert_uint_eq(code.config, 544);

    const uint32_t bytes[] = {1, 42, 3 << 16 | 12, '/' | 'a' << 8};
    struct cursor record = cursor_over(bytes, sizeof bytes);
    ck_assert_uint_eq(trace_field_number(&record, fields[0]), 42);
    ck_assert_str_eq(trace_field_text(&record, fields[1]), "/a");
    ck_assert(!record.failed);
    record = cursor_over(bytes, sizeof bytes - 2);
    trace_field_text(&record, fields[1]);
    ck_assert(record.failed);
}
