#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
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

TEST(no_path_leads_out_of_a_process_s_root)
{
    unit_write_file("outside", "o");
    CLEANUP(free) char *outside = realpath("outside", NULL);
    ck_assert(mkdir("root", 0755) == 0 && mkdir("root/a", 0755) == 0);
    unit_write_file("root/a/inside", "i");
    const char *links[][2] = {{outside, "root/a/out"},
                              {"../../outside", "root/a/up"},
                              {"/a", "root/a/folder"},
                              {"../a/folder/inside", "root/a/file"},
                              {"loop", "root/loop"}};
    for (size_t i = 0; i < ARRAY_SIZE(links); i++)
        ck_assert_int_eq(symlink(links[i][0], links[i][1]), 0);
    int ends[2];
    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_STREAM, 0, ends), 0);
    pid_t pid = fork();
    char byte = 0;
    if (pid == 0) {
        close(ends[0]);
        byte = chroot("root") == 0 || (unshare(CLONE_NEWUSER) == 0 && chroot("root") == 0);
        _exit(write(ends[1], &byte, 1) < 0 || read(ends[1], &byte, 1) < 0);
    }
    ck_assert(read(ends[0], &byte, 1) == 1 && byte);

    const char *found[] = {"/a/inside", "/../..//a/./inside", "/a/folder/../a/inside", "/a/file"};
    for (size_t i = 0; i < ARRAY_SIZE(found); i++) {
        CLEANUP(close) int fd = untrusted_open_as(pid, found[i]);
        ck_assert_msg(untrusted_read(fd, 0, &byte, 1) == 0 && byte == 'i', "%s", found[i]);
    }
    const char *absent[] = {"/a/out", "/a/up", "/../outside", outside};
    for (size_t i = 0; i < ARRAY_SIZE(absent); i++)
        ck_assert_int_eq(untrusted_open_as(pid, absent[i]), -ENOENT);
    ck_assert_int_eq(untrusted_open_as(pid, "/loop"), -ELOOP);
    ck_assert_int_eq(untrusted_open_as(pid, "/a/"), -ENOEXEC);
    ck_assert_int_eq(untrusted_open_as(pid, "/a/inside/x"), -ENOTDIR);
    ck_assert_int_eq(untrusted_open_no_link(pid, "/a/file"), -ENOEXEC);
    ck_assert_int_ge(untrusted_open_no_link(pid, "/a/folder/inside"), 0);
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
