#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "history/tables/blob.h"
#include "history/tables/format.h"
#include "host/file.h"
#include "tests/unit/history/scene.h"

static void job_runs(struct scene *scene, int windows)
{
    struct job job = scene_job(scene, 1, 500);
    job.start = EPOCH;
    for (int i = 0; i < windows; i++) {
        scene_use(scene, &job, 30);
        scene_sample(scene, job.run, "main;solve", 10);
        scene_store(scene);
    }
}

static void file_make(int windows)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    job_runs(&scene, windows);
}

static void assert_refused_untouched(int status, const char *cause)
{
    CLEANUP(buffer_deinit) struct buffer before = {0};
    ck_assert_int_eq(file_read(FILE_NAME, MEGABYTE, &before), 0);
    for (int is_read_only = 0; is_read_only < 2; is_read_only++) {
        struct store_options options = {FILE_NAME, MEGABYTE, is_read_only, true};
        struct store *store;
        struct error err;
        ck_assert_int_eq(store_open(&options, &store, &err), status);
        assert_contains(err.message, cause);
        CLEANUP(buffer_deinit) struct buffer after = {0};
        CLEANUP(name_list_deinit) struct name_list files = {0};
        ck_assert_int_eq(file_read(FILE_NAME, MEGABYTE, &after), 0);
        ck_assert(after.size == before.size && memcmp(after.data, before.data, after.size) == 0);
        ck_assert_int_eq(file_list(".", FILE_NAME "*", &files), 0);
        ck_assert_uint_eq(files.count, 1);
    }
}

TEST(a_newer_format_is_left_untouched)
{
    file_make(3);
    scene_sql("PRAGMA user_version = 99");
    assert_refused_untouched(-EPROTO, "upgrade");
}

TEST(a_foreign_file_is_left_untouched)
{
    scene_sql("CREATE TABLE theirs (a)");
    scene_sql("PRAGMA journal_mode = WAL");
    assert_refused_untouched(-EBADMSG, "not a history file");
    unit_write_file(FILE_NAME, "notes");
    assert_refused_untouched(-EBADMSG, "not a history file");
}

TEST(the_files_are_private_and_a_reader_makes_none)
{
    struct store *store;
    struct store_options reading = {.path = "state/" FILE_NAME, .is_read_only = true};
    ck_assert_int_eq(store_open(&reading, &store, NULL), -ENOENT);
    umask(0);
    SCENE(scene, reading.path, MEGABYTE);
    scene_store(&scene);
    const char *paths[] = {reading.path, "state/" FILE_NAME "-wal", "state/" FILE_NAME "-shm"};
    int64_t bytes = 0;
    for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
        struct stat info;
        ck_assert_int_eq(stat(paths[i], &info), 0);
        ck_assert_int_eq(info.st_mode & 0777, 0600);
        bytes += info.st_size;
    }
    ck_assert_int_eq(store_measure(scene.store).bytes, bytes);
}

static void reader_init(struct scene *reader)
{
    scene_init(reader, NULL, MEGABYTE);
    reader->options = (struct store_options){.path = FILE_NAME, .is_read_only = true};
    scene_reopen(reader);
}

TEST(a_reader_works_beside_the_writer)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    CLEANUP(scene_deinit) struct scene reader;
    reader_init(&reader);
    for (int i = 1; i <= 3; i++) {
        job_runs(&scene, 20);
        scene_ask(&reader, "{'request': 'job', 'job': '1'}");
        assert_number(&reader, "job.seconds", i * 1200);
    }
    ck_assert_int_eq(store_append(reader.store, scene_window(&scene), NULL), -EROFS);
}

TEST(a_folder_that_cannot_be_written_can_be_read)
{
    file_make(3);
    if (geteuid() == 0) {
        ck_assert_int_eq(chown(FILE_NAME, 65534, 65534), 0);
        ck_assert_int_eq(chown(".", 65534, 65534), 0);
        ck_assert_int_eq(chmod("..", 0711), 0);
        ck_assert_int_eq(seteuid(65534), 0);
    }
    ck_assert_int_eq(chmod(".", 0500), 0);
    struct store *store;
    int status =
        store_open(&(struct store_options){FILE_NAME, MEGABYTE, false, true}, &store, NULL);
    ck_assert_msg(status == -EROFS || status == -EACCES, "%d", status);
    CLEANUP(scene_deinit) struct scene reader;
    reader_init(&reader);
    scene_ask(&reader, "{'request': 'span'}");
    assert_number(&reader, "window.seconds", 180);
    ck_assert_int_eq(chmod(".", 0700), 0);
    ck_assert_int_eq(seteuid(getuid()), 0);
}

/* The writer tells of each window that it has stored, and is killed somewhere in a later one. */
TEST_LOOP(a_kill_loses_no_stored_window, 4)
{
    int pipe_fds[2];
    ck_assert_int_eq(pipe(pipe_fds), 0);
    pid_t writer = fork();
    if (writer == 0) {
        SCENE(scene, FILE_NAME, MEGABYTE);
        for (int i = 0; i < 10000 && (job_runs(&scene, 1), write(pipe_fds[1], "", 1) == 1); i++)
            continue;
        _exit(0);
    }
    close(pipe_fds[1]);
    int told = 0;
    for (char byte; read(pipe_fds[0], &byte, 1) == 1;)
        if (++told == 1 + 14 * _i)
            kill(writer, SIGKILL);
    ck_assert_int_eq(waitpid(writer, NULL, 0), writer);

    CLEANUP(scene_deinit) struct scene reader;
    reader_init(&reader);
    scene_ask(&reader, "{'request': 'span'}");
    double windows = scene_number(&reader, "window.seconds") / 60;
    ck_assert(windows == told || windows == told + 1);
    scene_ask(&reader, "{'request': 'job', 'job': '1'}");
    assert_number(&reader, "job.metrics.cpu_seconds.value", 30 * windows);
    assert_number(&reader, "job.hot.0.samples", 10 * windows);
    file_make(1);
}

TEST(a_full_disk_loses_only_its_windows)
{
    SCENE(scene, FILE_NAME, 64 * MEGABYTE);
    job_runs(&scene, 2);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    signal(SIGXFSZ, SIG_IGN);
    scene_sample(&scene, RUN_SYSTEM, "new_name", 1);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){8192, before.rlim_max});
    int status = store_append(scene.store, scene.window, &scene.err);
    setrlimit(RLIMIT_FSIZE, &before);
    ck_assert_int_eq(status, -ENOSPC);
    job_runs(&scene, 1);
    scene_ask(&scene, "{'request': 'span'}");
    assert_number(&scene, "window.seconds", 180);
    assert_text(&scene, "window.hot.1.function", "new_name");
}

TEST(a_reader_that_stays_cannot_push_the_journal_past_the_cap)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    job_runs(&scene, 1);
    sqlite3_busy_timeout(scene_connection(&scene), 0);
    sqlite3 *other;
    ck_assert_int_eq(sqlite3_open(FILE_NAME, &other), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(other, "BEGIN; SELECT * FROM state", NULL, NULL, NULL), 0);
    int status = 0;
    for (int i = 0; i < 100 && status == 0; i++) {
        status = store_append(scene.store, scene_window(&scene), NULL);
        ck_assert_int_le(format_bytes_on_disk(FILE_NAME), MEGABYTE);
    }
    ck_assert_int_eq(status, -EBUSY);
    sqlite3_close(other);
    job_runs(&scene, 1);
}

static int everything_ask(struct scene *scene)
{
    const char *requests[] = {
        "'span', 'by': 'job'",
        "'span', 'from': 1700006401",
        "'job', 'job': '1'",
        "'series', 'name': 'page_faults'",
        "'jobs'",
    };
    int worst = 0;
    for (size_t i = 0; i < ARRAY_SIZE(requests); i++) {
        int status = scene_try(scene, "{'request': %s}", requests[i]);
        ck_assert_msg(status == 0 || status == -EBADMSG || status == -ENODATA, "%s",
                      scene->err.message);
        worst = status == -EBADMSG ? status : worst;
    }
    return worst;
}

static const char *const damages[] = {
    "UPDATE spans SET sums = substr(sums, 1, 9) || x'01' || substr(sums, 11)",
    "UPDATE spans SET seconds = -1",
    "UPDATE details SET stacks = substr(stacks, 1, length(stacks) - 1)",
    "UPDATE details SET shares = NULL",
    "UPDATE runs SET sums = 7",
    "UPDATE run_profiles SET stacks = x'28b52ffd'",
    "UPDATE names SET text = 'another' WHERE text = 'solve'",
    "DELETE FROM names",
    "DELETE FROM state",
    "DROP TABLE details",
};

TEST_LOOP(damage_is_noticed, ARRAY_SIZE(damages))
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    job_runs(&scene, 20);
    ck_assert_int_eq(everything_ask(&scene), 0);
    scene_sql(damages[_i]);
    ck_assert_int_eq(everything_ask(&scene), -EBADMSG);
}

/* The bytes are changed below the checksums, so it is the decoders that have to cope. */
static void garble(sqlite3_context *context, int count UNUSED, sqlite3_value **values)
{
    uint64_t *seed = sqlite3_user_data(context);
    struct cursor blob = cursor_over(sqlite3_value_blob(values[0]), sqlite3_value_bytes(values[0]));
    struct packer packer = {0};
    CLEANUP(buffer_deinit) struct buffer bytes = {0};
    bool is_compressed = blob_expand(&packer, blob, &bytes) == 0;
    if (!is_compressed)
        buffer_append(&bytes, blob.next, blob.left - 4);
    bytes.data[unit_random(seed) % bytes.size] = (char)unit_random(seed);
    if (is_compressed)
        blob_compress(&packer, &bytes);
    else
        blob_seal(&bytes);
    packer_deinit(&packer);
    sqlite3_result_blob(context, bytes.data, (int)bytes.size, SQLITE_TRANSIENT);
}

TEST(garbled_blobs_do_no_harm)
{
    const char *changes[] = {
        "UPDATE spans SET sums = garble(sums)",
        "UPDATE details SET shares = garble(shares)",
        "UPDATE details SET stacks = garble(stacks)",
        "UPDATE runs SET sums = garble(sums)",
        "UPDATE run_profiles SET stacks = garble(stacks)",
    };
    uint64_t seed = 1;
    int refused = 0;
    for (size_t i = 0; i < 100; i++) {
        SCENE(scene, NULL, MEGABYTE);
        job_runs(&scene, 1);
        sqlite3 *db = scene_connection(&scene);
        sqlite3_create_function(db, "garble", 1, SQLITE_UTF8, &seed, garble, NULL, NULL);
        ck_assert_int_eq(sqlite3_exec(db, changes[i % ARRAY_SIZE(changes)], NULL, NULL, NULL), 0);
        refused += everything_ask(&scene) == -EBADMSG;
    }
    ck_assert_int_gt(refused, 20);
}

static int planted_sqlite_version = SQLITE_VERSION_NUMBER;

int sqlite3_libversion_number(void)
{
    return planted_sqlite_version;
}

TEST(an_old_sqlite_is_not_taken_for_damage)
{
    file_make(1);
    planted_sqlite_version = 3025003;
    assert_refused_untouched(-ENOTSUP, "install 3.26 or later");
}
