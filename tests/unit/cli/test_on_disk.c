#include <sys/stat.h>

#include "cli/shared/on_disk.h"
#include "host/clock.h"
#include "host/untrusted.h"
#include "model/json.h"
#include "profiler/symbols/elf.h"
#include "tests/unit/unit.h"

#define PROGRAM BUILD_DIR "/tests/loads/spin"

static json_t *build_of(const char *path, const char *id, json_int_t size_bytes,
                        json_int_t modified_ns, bool is_in_other_root)
{
    return json_pack("{ss,ss,sI,sI,sb}", "path", path, "build_id", id, "size_bytes", size_bytes,
                     "modified_ns", modified_ns, "in_other_root", is_in_other_root);
}

TEST(each_build_is_compared_with_the_file_at_its_own_path)
{
    CLEANUP(elf_close) struct elf elf = ELF_CLOSED;
    struct stat info;
    ck_assert(elf_open(&elf, untrusted_open(PROGRAM)) == 0 && stat(PROGRAM, &info) == 0);
    struct build_id_text id = build_id_format(&elf.build_id);
    json_int_t modified_ns = info.st_mtim.tv_sec * NS_PER_SEC + info.st_mtim.tv_nsec;
    unit_write_file("script", "#!/bin/sh\n");
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    const struct {
        json_t *build;
        const char *expected;
    } cases[] = {
        {build_of(PROGRAM, "abcd", 0, 0, false), "changed"},
        {build_of(PROGRAM, id.text, 0, 0, true), "unknown"},
        {build_of(PROGRAM, id.text, 1, 1, false), "same"},
        {build_of(PROGRAM, "", info.st_size, modified_ns, false), "same"},
        {build_of(PROGRAM, "", info.st_size, modified_ns - 1, false), "changed"},
        {build_of(PROGRAM, "", 0, 0, false), "unknown"},
        {build_of("script", id.text, 0, 0, false), "changed"},
        {build_of("fifo", id.text, 0, 0, false), "gone"},
        {build_of("absent", id.text, 0, 0, false), "gone"},
        {build_of("not?printable", id.text, 0, 0, false), "unknown"},
    };
    CLEANUP(json_decref) json_t *builds = json_array();
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        json_array_append_new(builds, cases[i].build);
    on_disk_add(builds, clock_monotonic_ns() + 30 * NS_PER_SEC);
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        ck_assert_str_eq(json_get_text(cases[i].build, "on_disk"), cases[i].expected);
    ck_assert_str_eq(json_get_text(cases[0].build, "on_disk_build_id"), id.text);
}
