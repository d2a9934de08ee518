#include <signal.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "host/file.h"
#include "reports/spool_folder.h"
#include "tests/unit/unit.h"

#define NOON INT64_C(1700049600)

// NOLINTBEGIN(bugprone-macro-parentheses): it declares a variable
#define FOLDER(name, ...)                                                                          \
    CLEANUP(spool_folder_deinit) struct spool_folder name;                                         \
    folder_init(&name, __VA_ARGS__)
// NOLINTEND(bugprone-macro-parentheses)

static void folder_init(struct spool_folder *folder, const char *host, int64_t max_age_seconds,
                        int64_t max_bytes)
{
    struct spool_options options = {.max_age_seconds = max_age_seconds, .max_bytes = max_bytes};
    mkdir("spool", 0700);
    ck_assert(realpath("spool", options.dir));
    spool_folder_init(folder, &options, host);
}

static int add_try(struct spool_folder *folder, int64_t second, size_t bytes, struct error *err)
{
    char text[100] = "";
    return spool_folder_add(folder, NOON + second, &(struct buffer){text, .size = bytes}, err);
}

static void add(struct spool_folder *folder, int64_t second, size_t bytes)
{
    struct error err;
    assert_ok(add_try(folder, second, bytes, &err), &err);
}

static void assert_files(const char *wanted)
{
    CLEANUP(name_list_deinit) struct name_list list = {0};
    CLEANUP(buffer_deinit) struct buffer text = {0};
    ck_assert_int_eq(file_list("spool", "[!.]*", &list), 0);
    for (size_t i = 0; i < list.count; i++)
        buffer_printf(&text, "%s ", list.names[i]);
    ck_assert_str_eq(buffer_text(&text), wanted);
}

TEST(names_never_collide_and_the_first_written_goes_first)
{
    FOLDER(folder, "a/b", 3600, 30);
    add(&folder, 60, 10);
    add(&folder, 0, 10); /* the clock stepped back */
    FOLDER(restarted, "a/b", 3600, 30);
    add(&restarted, 0, 10);
    add(&restarted, 1, 10);
    assert_files("a-b_20231115T120000Z_000000002.folded a-b_20231115T120000Z_000000003.folded "
                 "a-b_20231115T120001Z_000000004.folded ");
}

TEST(the_caps_take_only_this_hosts_files_in_any_format)
{
    FOLDER(folder, "n1", 60, SPOOL_UNLIMITED);
    unit_write_file("spool/n1_20231115T120000Z_000000007.pb.gz", "ours");
    unit_write_file("spool/n1_20231115T120000Z_000000007.folded.bak", "");
    unit_write_file("spool/n1_x_20231115T120000Z_000000001.folded", "");
    unit_write_file("spool/n10_20231115T120000Z_000000001.folded", "");
    add(&folder, 59, 0);
    ck_assert_int_eq(folder.bytes, 4);
    add(&folder, 60, 0);
    assert_files("n1_20231115T120000Z_000000007.folded.bak n1_x_20231115T120000Z_000000001.folded "
                 "n10_20231115T120000Z_000000001.folded ");
}

TEST(files_that_a_collector_took_are_no_trouble_and_a_new_folder_is_listed)
{
    FOLDER(folder, "n", 3600, 20);
    add(&folder, 0, 20);
    ck_assert_int_eq(unlink("spool/n_20231115T120000Z_000000001.folded"), 0);
    add(&folder, 0, 10);
    ck_assert_int_eq(rename("spool", "earlier"), 0);
    unit_write_file("spool/n_20231115T110000Z_000000001.folded", "old");
    add(&folder, 0, 10);
    assert_files("n_20231115T120000Z_000000003.folded ");
}

TEST(no_link_is_followed)
{
    FOLDER(folder, "n", SPOOL_UNLIMITED, SPOOL_UNLIMITED);
    ck_assert_int_eq(symlink("../victim", "spool/n_20231115T120000Z_000000001.folded"), 0);
    add(&folder, 0, 10);
    struct stat info;
    ck_assert_int_eq(stat("victim", &info), -1);
    ck_assert_int_eq(stat("spool/n_20231115T120000Z_000000002.folded", &info), 0);
    ck_assert_int_eq(info.st_mode, S_IFREG | 0600);

    ck_assert_int_eq(rename("spool", "elsewhere"), 0);
    ck_assert_int_eq(symlink("elsewhere", "spool"), 0);
    struct error err;
    ck_assert_int_eq(add_try(&folder, 0, 10, &err), -ELOOP);
    assert_contains(err.message, "symbolic link");
}

TEST(a_file_that_is_not_whole_is_removed)
{
    FOLDER(folder, "n", 3600, 50);
    struct error err;
    ck_assert_int_eq(add_try(&folder, 0, 51, &err), -EFBIG);
    assert_contains(err.message, "raise max_size");

    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, before.rlim_max});
    int status = add_try(&folder, 0, 10, &err);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(status, -EFBIG);
    assert_contains(err.message, "cannot write to");
    assert_files("");
    ck_assert_int_eq(folder.bytes, 0);
}

TEST(wall_clock_files_are_found_again_and_share_the_caps)
{
    struct error err;
    char text[60] = "";
    {
        FOLDER(folder, "n1", SPOOL_UNLIMITED, 100);
        assert_ok(spool_folder_add_wall(&folder, NOON, &(struct buffer){text, .size = 60}, &err),
                  &err);
    }
    FOLDER(folder, "n1", SPOOL_UNLIMITED, 100);
    add(&folder, 1, 40);
    ck_assert_int_eq(folder.bytes, 100);
    ck_assert(folder.files[0].is_wall && !folder.files[1].is_wall);
    add(&folder, 2, 40);
    FOLDER(again, "n1", SPOOL_UNLIMITED, 100);
    add(&again, 3, 0);
    ck_assert_int_eq(again.bytes, 80);
}
