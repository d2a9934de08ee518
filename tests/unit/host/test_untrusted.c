#include <fcntl.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "host/maps.h"
#include "host/untrusted.h"
#include "tests/unit/unit.h"

TEST(only_plain_files_are_opened)
{
    ck_assert_int_eq(mkfifo("fifo", 0600), 0);
    ck_assert_int_eq(symlink("fifo", "link"), 0);
    const char *refused[] = {"fifo", "link", ".", "/dev/null", "/proc/self/status"};
    for (size_t i = 0; i < ARRAY_SIZE(refused); i++)
        ck_assert_int_eq(untrusted_open(refused[i]), -ENOEXEC);

    unit_write_file("plain", "12345");
    CLEANUP(free) char *path = realpath("plain", NULL);
    CLEANUP(close) int fd = untrusted_open_as(getpid(), path);
    char bytes[4] = "";
    ck_assert_int_eq(untrusted_read(fd, 2, bytes, 3), 0);
    ck_assert_str_eq(bytes, "345");
    ck_assert_int_eq(untrusted_read(fd, 3, bytes, 3), -ENODATA);
    ck_assert_int_eq(untrusted_read(fd, UINT64_MAX, bytes, 3), -ENODATA);
}

TEST(lines_of_maps_are_parsed_or_refused)
{
    struct map_entry entry;
    ck_assert(maps_parse_line("1000-3000 r-xp 0000a000 fe:01 77     /a b (deleted)", &entry));
    ck_assert(entry.is_executable && entry.start == 0x1000 && entry.end == 0x3000);
    ck_assert(entry.offset == 0xa000 && entry.device == makedev(0xfe, 1) && entry.inode == 77);
    ck_assert_str_eq(entry.path, "/a b (deleted)");
    ck_assert(maps_parse_line("1000-3000 rw-p 00000000 00:00 0 ", &entry));
    ck_assert(!entry.is_executable && !entry.path[0]);
    ck_assert(!maps_parse_line("1000-3000 r-", &entry));
    ck_assert(!maps_parse_line("", &entry));
}
