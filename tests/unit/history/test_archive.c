/* The archive with the real store, a real thread, and files that go wrong. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/text.h"
#include "history/archive.h"
#include "host/clock.h"
#include "host/file.h"
#include "model/backlog.h"
#include "tests/unit/unit.h"

#define PATH "state/" STORE_FILE_NAME
#define PATIENT_NS (50 * NS_PER_SEC)

enum {
    JOB_RUN = 77
};

struct rig {
    struct event_base *loop;
    struct archive *archive;
    struct catalogue *catalogue;
    int64_t next_start;
};

struct reply {
    int order; /* among the replies of a test, from 1; 0 until it has come */
    int status;
    struct error err;
    json_t *body;
};

static struct rig rig_start(int64_t max_bytes, int64_t patience_ns)
{
    struct rig rig = {event_base_new(), NULL, catalogue_create(),
                      (clock_wall_ns() / NS_PER_SEC / 60 - 1200) * 60};
    struct error err;
    catalogue_add(rig.catalogue,
                  &(struct metric){"cpu_seconds", METRIC_COUNT, "system", "", "", ""}, &err);
    struct history_options options = {PATH, max_bytes};
    assert_ok(archive_create(rig.loop, &options, patience_ns, &rig.archive, &err), &err);
    return rig;
}

static struct rig rig_on_disk(void)
{
    return rig_start(16 << 20, PATIENT_NS);
}

static void rig_stop(struct rig *rig)
{
    archive_destroy(rig->archive);
    catalogue_release(rig->catalogue);
    event_base_free(rig->loop);
}

/* The next minute, in which the node and its one job use `cpu_seconds`. */
static struct window *window_next(const struct rig *rig, double cpu_seconds)
{
    struct window *window = window_create(rig->catalogue);
    struct job job = {JOB_RUN, 5, "slurm", "41", .uid = 1000, .start = 1e9};
    struct window *both[] = {window, window_add_usage(window, &job, rig->catalogue)->window};
    for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
        both[i]->start = rig->next_start;
        both[i]->seconds = 60;
        window_set(both[i], "cpu_seconds", value_exact(cpu_seconds));
    }
    return window;
}

static void give(struct rig *rig, double cpu_seconds)
{
    CLEANUP(window_release) struct window *window = window_next(rig, cpu_seconds);
    archive_store(rig->archive, window);
    rig->next_start += 60;
}

static double status_number(const struct rig *rig, const char *key)
{
    CLEANUP(json_decref) json_t *status = archive_status(rig->archive);
    return json_get_number(status, key);
}

static void await_text(struct rig *rig, const char *key, const char *part)
{
    for (;; event_base_loop(rig->loop, EVLOOP_ONCE)) {
        CLEANUP(json_decref) json_t *status = archive_status(rig->archive);
        if (strstr(json_get_text(status, key), part))
            return;
    }
}

static void await_queued(struct rig *rig, int at_most)
{
    while (status_number(rig, "queued") > at_most)
        event_base_loop(rig->loop, EVLOOP_ONCE);
}

static void store(struct rig *rig, double cpu_seconds)
{
    give(rig, cpu_seconds);
    await_queued(rig, 0);
}

static void on_answer(void *asker, int status, const struct message *answer,
                      const struct error *err)
{
    static int replies;
    struct reply *reply = asker;
    ck_assert_int_eq(reply->order, 0);
    *reply = (struct reply){.order = ++replies, .status = status};
    if (status == 0)
        reply->body = json_incref(answer->body);
    else
        reply->err = *err;
}

static void ask(struct rig *rig, bool is_trusted, const struct window *open, struct reply *reply)
{
    CLEANUP(json_decref) json_t *request = json_pack("{ss ss}", "request", "job", "job", "41");
    *reply = (struct reply){0};
    archive_ask(rig->archive,
                &(struct inquiry){request, {is_trusted, 1000}, open, on_answer, reply, NULL});
}

/* The job's CPU time, or the failure. */
static double await_reply(struct rig *rig, struct reply *reply)
{
    while (!reply->order)
        event_base_loop(rig->loop, EVLOOP_ONCE);
    CLEANUP(json_decref) json_t *body = TAKE(reply->body);
    const json_t *metrics = json_object_get(json_object_get(body, "job"), "metrics");
    return body ? json_get_number(json_object_get(metrics, "cpu_seconds"), "value") : reply->status;
}

static double job_total(struct rig *rig)
{
    struct reply reply;
    ask(rig, true, NULL, &reply);
    return await_reply(rig, &reply);
}

static size_t set_aside_count(void)
{
    CLEANUP(name_list_deinit) struct name_list list = {0};
    file_list("state", STORE_FILE_NAME ".damaged-*Z", &list);
    return list.count;
}

/* While it is on, no write to a file succeeds. Check's own records are files too. */
static void writes_refuse(bool is_on)
{
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){is_on ? 0 : RLIM_INFINITY, RLIM_INFINITY});
}

TEST(a_clean_stop_stores_what_is_queued_and_jobs_carry_on)
{
    struct rig rig = rig_on_disk();
    for (int i = 0; i < 5; i++)
        give(&rig, 2);
    rig_stop(&rig);

    rig = rig_on_disk();
    CLEANUP(free) struct job *running = NULL;
    ck_assert_int_eq(archive_take_running(rig.archive, &running), 1);
    ck_assert_int_eq(running[0].run, JOB_RUN);
    ck_assert_double_eq(job_total(&rig), 10);
    rig_stop(&rig);
}

/* Windows close, questions come and the loop turns in a random order. Time is never lost or
 * doubled. */
TEST_LOOP(the_open_window_counts_once, 4)
{
    struct rig rig = rig_start(_i % 2 ? 0 : 16 << 20, PATIENT_NS);
    uint64_t seed = _i;
    struct reply replies[30];
    int closed_before[ARRAY_SIZE(replies)];
    int closed = 0;
    for (size_t asked = 0; asked < ARRAY_SIZE(replies);) {
        uint64_t choice = unit_random(&seed) % 4;
        if (choice == 0) {
            give(&rig, 10);
            closed++;
        } else if (choice == 1) {
            CLEANUP(window_release) struct window *open = window_next(&rig, 1);
            closed_before[asked] = closed;
            ask(&rig, true, open, &replies[asked++]);
        } else {
            bool should_wait = choice == 2 && status_number(&rig, "queued") > 0;
            event_base_loop(rig.loop, should_wait ? EVLOOP_ONCE : EVLOOP_NONBLOCK);
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
        int total = (int)await_reply(&rig, &replies[i]);
        bool has_closed_since = total % 10 == 0 && total > closed_before[i] * 10;
        ck_assert_msg(total == closed_before[i] * 10 + 1 || has_closed_since, "%d after %d windows",
                      total, closed_before[i]);
        ck_assert_int_le(total, closed * 10 + 1);
    }
    rig_stop(&rig);
}

TEST(trusted_questions_go_first_and_forgotten_ones_get_no_answer)
{
    struct rig rig = rig_on_disk();
    store(&rig, 1);
    struct reply served, user, gone, root;
    ask(&rig, false, NULL, &served);
    ask(&rig, false, NULL, &user);
    ask(&rig, true, NULL, &gone);
    ask(&rig, true, NULL, &root);
    archive_forget(rig.archive, &served);
    archive_forget(rig.archive, &gone);
    ck_assert_double_eq(await_reply(&rig, &user), 1);
    ck_assert_double_eq(await_reply(&rig, &root), 1);
    ck_assert_int_lt(root.order, user.order);
    ck_assert_int_eq(served.order + gone.order, 0);
    ask(&rig, true, NULL, &gone);
    ask(&rig, true, NULL, &gone);
    rig_stop(&rig);
    ck_assert_int_eq(gone.order, 0);
}

TEST(windows_wait_while_writes_fail)
{
    struct rig rig = rig_on_disk();
    store(&rig, 1);
    writes_refuse(true);
    give(&rig, 2);
    give(&rig, 4);
    await_text(&rig, "state", "failed");
    writes_refuse(false);
    ck_assert_int_eq(archive_unstored(rig.archive), 2);
    await_queued(&rig, 0);
    await_text(&rig, "state", "active");
    ck_assert_double_eq(job_total(&rig), 7);
    ck_assert_int_eq(archive_dropped(rig.archive), 0);
    rig_stop(&rig);
}

TEST(a_job_s_report_stays_whole_through_long_trouble)
{
    unit_write_file("state", "a file where the folder should be");
    struct rig rig = rig_on_disk();
    for (int i = 0; i < ARCHIVE_QUEUE_WINDOWS + 30; i++)
        give(&rig, 1);
    await_queued(&rig, ARCHIVE_QUEUE_WINDOWS);
    ck_assert_int_eq(archive_dropped(rig.archive), 30);
    ck_assert_int_eq(archive_unstored(rig.archive), ARCHIVE_QUEUE_WINDOWS + 30);
    ck_assert_double_eq(job_total(&rig), ARCHIVE_QUEUE_WINDOWS + 30);

    unlink("state");
    store(&rig, 1);
    ck_assert_int_eq(archive_unstored(rig.archive), 0);
    ck_assert_double_eq(job_total(&rig),
                        ARCHIVE_QUEUE_WINDOWS + 31 - status_number(&rig, "dropped"));
    rig_stop(&rig);
}

TEST(damaged_files_are_set_aside_until_there_are_three)
{
    for (size_t count = 1; count <= 3; count++) {
        unit_write_file(PATH, "what is left of a file that once was somebody's history");
        struct rig rig = rig_on_disk();
        store(&rig, 1);
        await_text(&rig, "reason", "set aside as " PATH ".damaged-2");
        ck_assert_int_eq(set_aside_count(), count);
        rig_stop(&rig);
    }
    unit_write_file(PATH, "the fourth");
    struct rig rig = rig_on_disk();
    give(&rig, 3);
    await_text(&rig, "reason", "3 damaged files are set aside already");
    ck_assert_double_eq(job_total(&rig), 3);
    char text[32];
    ck_assert_int_eq(file_read_line(text, sizeof text, PATH), 0);
    ck_assert_str_eq(text, "the fourth");

    CLEANUP(name_list_deinit) struct name_list list = {0};
    file_list("state", "*Z", &list);
    CLEANUP(close) int folder_fd = open("state", O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(unlinkat(folder_fd, list.names[0], 0), 0);
    store(&rig, 1);
    ck_assert_double_eq(job_total(&rig), 4);
    ck_assert_int_eq(set_aside_count(), 3);
    rig_stop(&rig);
}

/* As a failing disk would: the file's time does not show it. */
static void file_scribble(void)
{
    CLEANUP(close) int fd = open(PATH, O_WRONLY | O_CLOEXEC);
    struct stat before;
    ck_assert_int_eq(fstat(fd, &before), 0);
    char junk[4096];
    memset(junk, 0x5a, sizeof junk);
    for (off_t at = sizeof junk, size = lseek(fd, 0, SEEK_END); at < size; at += sizeof junk)
        ck_assert_int_eq(pwrite(fd, junk, sizeof junk, at), sizeof junk);
    ck_assert_int_eq(futimens(fd, (struct timespec[]){before.st_atim, before.st_mtim}), 0);
}

TEST_LOOP(damage_that_shows_later_is_set_aside_too, 2)
{
    struct rig rig = rig_on_disk();
    store(&rig, 1);
    rig_stop(&rig);
    rig = rig_on_disk();
    rig.next_start += 120;
    await_text(&rig, "state", "active");
    file_scribble();
    if (_i)
        ck_assert_double_eq(job_total(&rig), -ENODATA);
    else
        store(&rig, 0);
    ck_assert_int_eq(set_aside_count(), 1);
    store(&rig, 2);
    ck_assert_double_eq(job_total(&rig), 2);
    rig_stop(&rig);
}

TEST_LOOP(a_file_that_is_removed_or_replaced_is_noticed, 3)
{
    struct rig rig = rig_on_disk();
    store(&rig, 100);
    rig_stop(&rig);
    ck_assert_int_eq(rename(PATH, "backup"), 0);
    rig = rig_on_disk();
    rig.next_start += 120;
    store(&rig, 10);
    ck_assert_int_eq(_i == 0   ? unlink(PATH)
                     : _i == 1 ? rename("state", "old")
                               : rename("backup", PATH),
                     0);
    store(&rig, 1);
    rig_stop(&rig);

    rig = rig_on_disk();
    ck_assert_double_eq(job_total(&rig), _i == 2 ? 101 : 1);
    ck_assert_int_eq(set_aside_count(), 0);
    rig_stop(&rig);
}

TEST_LOOP(files_that_are_cut_short_cost_only_what_they_held, 3)
{
    static const char *const paths[] = {PATH, PATH "-wal", PATH "-shm"};
    struct rig rig = rig_on_disk();
    store(&rig, 10);
    ck_assert_int_eq(truncate(paths[_i], 0), 0);
    store(&rig, 1);
    store(&rig, 2);
    rig_stop(&rig);
    rig = rig_on_disk();
    ck_assert_int_eq((int)job_total(&rig) % 10, 3);
    rig_stop(&rig);
}

TEST(a_window_that_the_store_refuses_does_not_block_the_next)
{
    struct rig rig = rig_on_disk();
    CLEANUP(window_release) struct window *impossible = window_next(&rig, 10);
    impossible->seconds = -1;
    archive_store(rig.archive, impossible);
    store(&rig, 1);
    ck_assert_double_eq(job_total(&rig), 1);
    ck_assert_int_eq(archive_dropped(rig.archive), 1);
    rig_stop(&rig);
}

TEST(a_second_archive_takes_over_and_stores_no_time_twice)
{
    struct rig first = rig_on_disk();
    store(&first, 1);
    struct rig second = rig_on_disk();
    give(&second, 1);
    await_text(&second, "state", "standby");
    ck_assert_double_eq(job_total(&second), 1);
    rig_stop(&first);

    ck_assert_double_eq(job_total(&second), 1);
    second.next_start = clock_wall_ns() / NS_PER_SEC + 1;
    store(&second, 10);
    await_text(&second, "state", "active");
    rig_stop(&second);
    struct rig third = rig_on_disk();
    ck_assert_double_eq(job_total(&third), 11);
    rig_stop(&third);
}

TEST(the_last_scrap_of_the_first_archive_is_not_stored_again)
{
    struct rig first = rig_on_disk();
    store(&first, 1);
    struct rig second = rig_on_disk();
    await_text(&second, "state", "standby");
    first.next_start = second.next_start = clock_wall_ns() / NS_PER_SEC;
    CLEANUP(window_release) struct window *scrap = window_next(&first, 10);
    scrap->seconds = scrap->usages[0].window->seconds = 0.01;
    archive_store(first.archive, scrap);
    rig_stop(&first);

    store(&second, 100);
    store(&second, 1000);
    ck_assert_double_eq(job_total(&second), 1011);
    rig_stop(&second);
}

TEST(size_zero_touches_no_disk)
{
    struct rig rig = rig_start(0, PATIENT_NS);
    store(&rig, 1);
    store(&rig, 2);
    ck_assert_double_eq(job_total(&rig), 3);
    await_text(&rig, "state", "memory");
    rig_stop(&rig);
    ck_assert_int_eq(access("state", F_OK), -1);
}

TEST(windows_that_wait_for_a_batch_are_in_every_answer_once)
{
    struct rig rig = rig_start(0, PATIENT_NS);
    for (int count = 1; count <= 25; count++) {
        store(&rig, 1);
        ck_assert_uint_eq(archive_unstored(rig.archive), 0);
        ck_assert_double_eq(job_total(&rig), count);
    }
    ck_assert_uint_eq(archive_dropped(rig.archive), 0);
    archive_resize(rig.archive, 16 << 20);
    store(&rig, 100);
    ck_assert_double_eq(job_total(&rig), 100);
    rig_stop(&rig);
}

/* Whoever opens the lock's file waits in the kernel until the descriptor is closed. */
static int disk_hang(void)
{
    unit_write_file(PATH ".lock", "");
    signal(SIGIO, SIG_IGN);
    int fd = open(PATH ".lock", O_RDONLY | O_CLOEXEC);
    ck_assert_int_eq(fcntl(fd, F_SETLEASE, F_RDLCK), 0);
    return fd;
}

TEST(a_hung_disk_is_an_error_until_it_answers)
{
    int fd = disk_hang();
    struct rig rig = rig_start(16 << 20, 20 * NS_PER_MS);
    give(&rig, 1);
    await_text(&rig, "reason", "does not answer");
    struct error err;
    ck_assert_int_eq(archive_admit(rig.archive, (struct viewer){true, 0}, &err), -ETIMEDOUT);
    assert_contains(err.message, PATH);
    ck_assert_double_eq(job_total(&rig), -ETIMEDOUT);
    close(fd);
    await_queued(&rig, 0);
    await_text(&rig, "state", "active");
    while (job_total(&rig) != 1)
        event_base_loop(rig.loop, EVLOOP_NONBLOCK);
    rig_stop(&rig);
}

TEST(a_hung_disk_holds_up_neither_windows_nor_the_stop)
{
    disk_hang();
    struct rig rig = rig_start(16 << 20, 20 * NS_PER_MS);
    ck_assert_double_eq(job_total(&rig), -ETIMEDOUT);
    for (int i = 0; i < BACKLOG_ROOM + 5; i++)
        give(&rig, 1);
    ck_assert_double_eq(status_number(&rig, "queued"), BACKLOG_ROOM);
    ck_assert_double_eq(status_number(&rig, "dropped"), 5);
    rig_stop(&rig);
}
