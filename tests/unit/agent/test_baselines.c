#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/baselines.h"
#include "host/file.h"
#include "tests/unit/unit.h"

#define PATH "state/" BASELINES_FILE_NAME

/* An owner whose state is one word. */
struct rig {
    struct event_base *loop;
    struct baselines *baselines;
    char word[32];
    json_t *status;
};

static int word_restore(void *context, const struct buffer *bytes, struct error *err)
{
    struct rig *rig = context;
    if (strcmp(buffer_text(bytes), "damaged") == 0)
        return error_set(err, -EBADMSG, "it is cut short");
    if (strcmp(buffer_text(bytes), "newer") == 0)
        return error_set(err, -EPROTO, "its format is newer");
    TEXT_COPY(rig->word, buffer_text(bytes));
    return 0;
}

static void word_encode(void *context, struct buffer *out)
{
    buffer_append_text(out, ((struct rig *)context)->word);
}

static void rig_init(struct rig *rig, const char *word)
{
    *rig = (struct rig){.loop = event_base_new()};
    TEXT_COPY(rig->word, word);
    struct baselines_owner owner = {word_restore, word_encode, rig};
    ck_assert_int_eq(baselines_create(rig->loop, "state", owner, &rig->baselines, NULL), 0);
}

static void rig_deinit_at_exit(struct rig *rig)
{
    baselines_destroy(rig->baselines);
    event_base_free(rig->loop);
    json_decref(rig->status);
}

#define RIG(name, word)                                                                            \
    __attribute__((cleanup(rig_deinit_at_exit))) struct rig name;                                  \
    rig_init(&(name), (word))

static const char *rig_state(struct rig *rig)
{
    json_decref(rig->status);
    rig->status = baselines_status(rig->baselines);
    return json_get_text(rig->status, "state");
}

static const char *rig_settle(struct rig *rig)
{
    event_base_dispatch(rig->loop);
    return rig_state(rig);
}

static const char *rig_save(struct rig *rig)
{
    baselines_save(rig->baselines);
    return rig_settle(rig);
}

static void assert_file(const char *path, const char *text)
{
    char found[32];
    ck_assert_int_eq(file_read_line(found, sizeof found, "%s", path), 0);
    ck_assert_str_eq(found, text);
}

TEST(a_stop_saves_a_private_file_that_the_next_start_reads)
{
    RIG(first, "learnt");
    ck_assert_str_eq(rig_settle(&first), "active");
    baselines_destroy(TAKE(first.baselines));
    struct stat info;
    ck_assert_int_eq(stat(PATH, &info), 0);
    ck_assert_int_eq(info.st_mode & 0777, 0600);
    RIG(next, "");
    ck_assert_str_eq(rig_settle(&next), "active");
    ck_assert_str_eq(next.word, "learnt");
}

TEST(a_second_agent_leaves_the_file_alone_and_then_goes_on_from_it)
{
    RIG(first, "first");
    rig_save(&first);
    RIG(second, "second");
    ck_assert_str_eq(rig_save(&second), "standby");
    assert_file(PATH, "first");
    baselines_destroy(TAKE(first.baselines));
    ck_assert_str_eq(rig_save(&second), "active");
    ck_assert_str_eq(second.word, "first");
}

TEST(a_damaged_file_is_set_aside)
{
    unit_write_file(PATH, "damaged");
    RIG(rig, "new");
    ck_assert_str_eq(rig_save(&rig), "active");
    assert_file(PATH, "new");
    CLEANUP(name_list_deinit) struct name_list aside = {0};
    ck_assert_int_eq(file_list("state", "*.damaged-*", &aside), 0);
    ck_assert_int_eq(aside.count, 1);
}

TEST(a_newer_format_is_left_untouched)
{
    unit_write_file(PATH, "newer");
    RIG(rig, "ours");
    ck_assert_str_eq(rig_save(&rig), "failed");
    assert_contains(json_get_text(rig.status, "reason"), "left untouched");
    baselines_destroy(TAKE(rig.baselines));
    assert_file(PATH, "newer");
}

TEST(a_failed_write_keeps_the_old_file_and_the_next_one_recovers)
{
    unit_write_file(PATH, "old");
    unit_write_file(PATH ".new/in_the_way", "");
    RIG(rig, "");
    rig_settle(&rig);
    TEXT_COPY(rig.word, "new");
    ck_assert_str_eq(rig_save(&rig), "failed");
    assert_file(PATH, "old");
    ck_assert_int_eq(rename(PATH ".new", "elsewhere"), 0);
    ck_assert_str_eq(rig_save(&rig), "active");
    assert_file(PATH, "new");
}

TEST(a_removed_folder_is_made_again)
{
    RIG(rig, "kept");
    rig_save(&rig);
    ck_assert_int_eq(unlink(PATH) | unlink(PATH ".lock") | rmdir("state"), 0);
    ck_assert_str_eq(rig_save(&rig), "active");
    assert_file(PATH, "kept");
}

TEST(a_disk_that_hangs_holds_up_nobody_and_its_file_is_read_late)
{
    ck_assert_int_eq(mkdir("state", 0700) | mkfifo(PATH, 0600), 0);
    int fd = open(PATH, O_RDWR);
    RIG(rig, "");
    baselines_save(rig.baselines);
    ck_assert_str_eq(rig_state(&rig), "failed");
    assert_contains(json_get_text(rig.status, "reason"), "does not answer");
    ck_assert_int_eq(write(fd, "late", 4), 4);
    close(fd);
    ck_assert_str_eq(rig_settle(&rig), "active");
    assert_file(PATH, "late");
}
