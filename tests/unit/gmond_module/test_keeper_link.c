#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "base/text.h"
#include "gmond_module/keeper_link.h"
#include "host/file.h"
#include "tests/unit/unit.h"

static void write_program(const char *path, const char *script)
{
    char text[512];
    snprintf(text, sizeof text, "#!/bin/sh\n%s\n", script);
    unit_write_file(path, text);
    ck_assert_int_eq(chmod(path, 0755), 0);
}

static const char *const module_paths[] = {
    "prefix/lib/ganglia/modperfgauge.so",
    "prefix/lib64/ganglia/modperfgauge.so",
    "prefix/lib/aarch64-linux-gnu/ganglia/modperfgauge.so",
};

TEST_LOOP(the_program_is_found_in_the_modules_prefix, ARRAY_SIZE(module_paths))
{
    unit_write_file(module_paths[_i], "");
    write_program("prefix/bin/perfgauge", "");
    char found[PATH_MAX];
    struct error err;
    assert_ok(keeper_find_program(module_paths[_i], found, sizeof found, &err), &err);
    ck_assert(text_ends_with(found, "/prefix/bin/perfgauge"));
}

TEST(a_module_outside_a_lib_folder_has_no_prefix)
{
    unit_write_file("public/some/where/modperfgauge.so", "");
    write_program("public/bin/perfgauge", "");
    char found[PATH_MAX] = "";
    int status = keeper_find_program("public/some/where/modperfgauge.so", found, PATH_MAX, NULL);
    ck_assert(status == -ENOENT || text_starts_with(found, "/usr/"));
}

TEST(the_keeper_gets_its_arguments_and_the_word_to_go)
{
    write_program("keeper", "exec 3<&0\n"
                            "(echo '{\"socket\":\"/s\",\"catalogue\":[]}'\n"
                            " read -r line <&3; echo \"$* $PERFGAUGE_LOG $line\" >seen) &");
    struct keeper_link link;
    struct error err;
    struct keeper_request request = {"./keeper", "my.conf", "ganglia", true};
    assert_ok(keeper_link_open(&link, &request, &err), &err);
    ck_assert_str_eq(link.socket, "/s");
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
    assert_ok(keeper_link_go(&link, &err), &err);
    char seen[128];
    ck_assert_int_eq(read(link.fd, seen, 1), 0);
    keeper_link_close(&link);
    ck_assert_int_eq(file_read_line(seen, sizeof seen, "seen"), 0);
    ck_assert_str_eq(seen, "keeper -c my.conf --user ganglia syslog {\"go\":true}");
}

static const char *const failures[][2] = {
    {NULL, "cannot start ./keeper"},
    {"exit 2", "exited with status 2"},
    {"echo usage; exec sleep 60", "not a JSON object"},
    {"echo '{\"error\":\"my.conf:3: no such key\",\"catalogue\":[]}'", "my.conf:3: no such key"},
    {"echo '{\"catalogue\":[]}'", "no usable socket"},
};

TEST_LOOP(a_failure_names_its_cause_and_leaves_no_child, ARRAY_SIZE(failures))
{
    if (failures[_i][0])
        write_program("keeper", failures[_i][0]);
    struct keeper_link link;
    struct error err;
    struct keeper_request request = {.program = "./keeper"};
    ck_assert_int_lt(keeper_link_open(&link, &request, &err), 0);
    keeper_link_close(&link);
    assert_contains(err.message, failures[_i][1]);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}
