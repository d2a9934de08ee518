#include <signal.h>
#include <sqlite3.h>
#include <sys/wait.h>

#include "base/text.h"
#include "history/tables/format.h"
#include "tests/unit/history/scene.h"

static struct finding finding_make(const struct scene *scene, uint64_t id, const struct job *job)
{
    return (struct finding){
        .id = id,
        .metric = "ipc",
        .workload = "solver",
        .function = "assemble",
        .before = 2,
        .after = 1.1,
        .since = scene->now,
        .detected_at = scene->now + 60,
        .job = *job,
    };
}

static void store_with(struct scene *scene, const struct finding *finding)
{
    scene_use(scene, &finding->job, 30);
    ck_assert_int_eq(window_add_finding(scene->window, finding), 0);
    scene_store(scene);
}

static void store_closed(struct scene *scene, struct finding *finding)
{
    finding->state = FINDING_RECOVERED;
    finding->closed_at = scene->now + 60;
    store_with(scene, finding);
}

TEST(findings_are_found_by_time_and_by_job)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500), other = scene_job(&scene, 2, 501);
    struct finding first = finding_make(&scene, 11, &job);
    store_with(&scene, &first);
    store_closed(&scene, &first);
    scene_pass(&scene, 2);
    struct finding second = finding_make(&scene, 12, &other);
    store_with(&scene, &second);
    scene_reopen(&scene);
    scene_ask(&scene, "{'request': 'findings'}");
    assert_size(&scene, "findings", 2);
    assert_text(&scene, "findings.0.state", "open");
    assert_text(&scene, "findings.1.state", "recovered");
    assert_number(&scene, "findings.1.closed_at", EPOCH + 120);
    scene_ask(&scene, "{'request': 'findings', 'from': %ld, 'to': %ld}", EPOCH + 120, EPOCH + 240);
    assert_size(&scene, "findings", 0);
    scene_ask(&scene, "{'request': 'findings', 'from': %ld}", EPOCH + DAY);
    assert_number(&scene, "findings.0.id", 12);
    scene_ask(&scene, "{'request': 'findings', 'limit': 1}");
    assert_number(&scene, "more", 1);
    scene_ask(&scene, "{'request': 'findings', 'job': 'slurm:1'}");
    assert_size(&scene, "findings", 1);
    assert_number(&scene, "findings.0.id", 11);
    scene_ask(&scene, "{'request': 'job', 'job': '2'}");
    assert_size(&scene, "job.findings", 1);
    assert_text(&scene, "job.findings.0.function", "assemble");
    ck_assert_int_eq(scene_try(&scene, "{'request': 'findings', 'job': '3'}"), -ENODATA);
}

TEST(others_names_are_hidden)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    struct finding finding = finding_make(&scene, 11, &job);
    store_with(&scene, &finding);
    scene.viewer = (struct viewer){false, 500};
    scene_ask(&scene, "{'request': 'findings', 'job': '1'}");
    assert_text(&scene, "findings.0.function", "assemble");
    scene.viewer.uid = 501;
    scene_ask(&scene, "{'request': 'findings'}");
    assert_number(&scene, "findings.0.after", 1.1);
    CLEANUP(free) char *all = json_dumps(scene.answer.body, 0);
    ck_assert(!strstr(all, "assemble") && !strstr(all, "solver") && !strstr(all, "user500"));
    ck_assert_int_eq(scene_try(&scene, "{'request': 'findings', 'job': '1'}"), -ENODATA);
    ck_assert_int_eq(scene_try(&scene, "{'request': 'findings', 'run': 1001}"), -ENODATA);
}

TEST(a_row_is_written_only_when_it_has_more_to_say)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    struct finding finding = finding_make(&scene, 11, &job);
    for (int i = 0; i < 15; i++) {
        store_with(&scene, &finding);
        finding.after += 0.001;
    }
    ck_assert_int_eq(scene_sql("SELECT clock FROM findings"), 0);
    store_with(&scene, &finding);
    ck_assert_int_eq(scene_sql("SELECT clock FROM findings"), 15 * 60000);
    finding.after = 0.5;
    store_with(&scene, &finding);
    scene_ask(&scene, "{'request': 'findings'}");
    assert_number(&scene, "findings.0.after", 0.5);
    TEXT_COPY(finding.function, "solve");
    store_with(&scene, &finding);
    scene_ask(&scene, "{'request': 'findings'}");
    assert_text(&scene, "findings.0.function", "solve");
}

TEST(one_that_is_no_longer_listed_lapses_until_it_is_again)
{
    SCENE(scene, NULL, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    struct finding finding = finding_make(&scene, 11, &job);
    store_with(&scene, &finding);
    scene_pass(&scene, 3);
    scene_ask(&scene, "{'request': 'findings'}");
    assert_text(&scene, "findings.0.state", "lapsed");
    assert_number(&scene, "findings.0.closed_at", EPOCH + 60);
    store_with(&scene, &finding);
    scene_ask(&scene, "{'request': 'findings'}");
    assert_text(&scene, "findings.0.state", "open");
}

TEST(a_queued_window_is_seen_and_not_kept)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    struct finding finding = finding_make(&scene, 11, &job);
    window_add_finding(scene_window(&scene), &finding);
    CLEANUP(window_release) const struct window *queued = scene_close(&scene);
    CLEANUP(json_decref) json_t *request = json_pack("{ss}", "request", "findings");
    struct question question = {request, {true, 0}, &queued, 1};
    assert_ok(store_answer(scene.store, &question, &scene.answer, &scene.err), &scene.err);
    assert_size(&scene, "findings", 1);
    ck_assert_int_eq(scene_sql("SELECT count(*) FROM findings"), 0);
}

TEST(closed_ones_go_by_count_and_by_age)
{
    SCENE(scene, FILE_NAME, 8 * MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    struct finding lasting = finding_make(&scene, 1, &job);
    for (uint64_t id = 100; id < 700; id++) {
        struct finding brief = finding_make(&scene, id, &job);
        window_add_finding(scene_window(&scene), &brief);
        if (id % 50 == 49)
            store_with(&scene, &lasting);
    }
    int64_t share = format_budget(8 * MEGABYTE).file_bytes / (16 << 10);
    ck_assert_int_eq(scene_sql("SELECT count(*) FROM findings WHERE NOT is_open"), share);
    ck_assert_int_eq(store_measure(scene.store).dropped, 550 - share);
    ck_assert_int_gt(scene_sql("SELECT min(id) FROM findings WHERE id > 1"), 200);
    scene.options.max_bytes = MEGABYTE;
    scene_reopen(&scene);
    scene.interval = 100 * DAY;
    for (int i = 0; i < 7; i++)
        store_with(&scene, &lasting);
    ck_assert_int_gt(scene_sql("SELECT count(*) FROM findings"), 1);
    ck_assert_int_le(format_bytes_on_disk(FILE_NAME), MEGABYTE);
    for (int i = 0; i < 8; i++)
        store_with(&scene, &lasting);
    ck_assert_int_eq(scene_sql("SELECT sum(id) FROM findings"), 1);
}

TEST(a_garbled_finding_is_damage)
{
    SCENE(scene, FILE_NAME, MEGABYTE);
    struct job job = scene_job(&scene, 1, 500);
    struct finding finding = finding_make(&scene, 11, &job);
    store_with(&scene, &finding);
    scene_sql("UPDATE findings SET body = substr(body, 1, 40)");
    ck_assert_int_eq(scene_try(&scene, "{'request': 'findings'}"), -EBADMSG);
}

/* Format 1 is today's without two tables. A full one has no free page under its cap. */
static void format1_make(bool is_full)
{
    {
        SCENE(scene, FILE_NAME, MEGABYTE);
        struct job job = scene_job(&scene, 1, 500);
        for (int i = 0; i < (is_full ? 60 : 5); i++) {
            scene_use(&scene, &job, 30);
            scene_store(&scene);
        }
    }
    scene_sql("DROP TABLE findings");
    scene_sql("DROP TABLE wall");
    scene_sql("PRAGMA user_version = 1");
    if (is_full)
        scene_sql("CREATE TABLE filler (bytes)");
    while (is_full && (scene_sql("PRAGMA page_count") * FORMAT_PAGE_BYTES <
                           format_budget(MEGABYTE).file_bytes ||
                       scene_sql("PRAGMA freelist_count") > 0))
        scene_sql("INSERT INTO filler VALUES (zeroblob(3000))");
}

static void assert_whole(bool is_read_only)
{
    SCENE(scene, NULL, MEGABYTE);
    scene.options = (struct store_options){FILE_NAME, MEGABYTE, is_read_only, true};
    scene_reopen(&scene);
    scene_ask(&scene, "{'request': 'findings'}");
    assert_size(&scene, "findings", 0);
    scene_ask(&scene, "{'request': 'job', 'job': '1'}");
    assert_number(&scene, "job.metrics.cpu_seconds.value", 150);
    assert_size(&scene, "job.findings", 0);
}

TEST(a_reader_leaves_format_1_and_a_writer_upgrades_it)
{
    format1_make(false);
    assert_whole(true);
    ck_assert_int_eq(scene_sql("PRAGMA user_version"), 1);
    assert_whole(false);
    ck_assert_int_eq(scene_sql("PRAGMA user_version"), FORMAT_VERSION);
}

TEST(a_full_file_is_upgraded_under_its_cap)
{
    format1_make(true);
    SCENE(scene, FILE_NAME, MEGABYTE);
    ck_assert_int_eq(scene_sql("PRAGMA user_version"), FORMAT_VERSION);
    ck_assert_int_le(scene_sql("PRAGMA page_count") * FORMAT_PAGE_BYTES,
                     format_budget(MEGABYTE).file_bytes);
    ck_assert_int_le(format_bytes_on_disk(FILE_NAME), MEGABYTE);
}

static int writes_left;

static ssize_t write_or_die(int fd, const void *bytes, size_t size, off_t offset)
{
    if (writes_left-- == 0)
        raise(SIGKILL);
    return pwrite(fd, bytes, size, offset);
}

/* True if it lived to close the file. */
static bool upgrade_with_writes(int writes)
{
    pid_t child = fork();
    if (child == 0) {
        writes_left = writes;
        sqlite3_vfs *vfs = sqlite3_vfs_find(NULL);
        vfs->xSetSystemCall(vfs, "pwrite64", (sqlite3_syscall_ptr)write_or_die);
        vfs->xSetSystemCall(vfs, "pwrite", (sqlite3_syscall_ptr)write_or_die);
        struct store *store = NULL;
        int status =
            store_open(&(struct store_options){FILE_NAME, MEGABYTE, false, true}, &store, NULL);
        store_close(store);
        _exit(status < 0);
    }
    int status;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    ck_assert(status == 0 || WIFSIGNALED(status));
    return status == 0;
}

TEST(a_kill_during_the_upgrade_leaves_one_format_whole)
{
    int kills_by_format[FORMAT_VERSION + 1] = {0};
    for (int writes = 0;; writes += 3) {
        unlink(FILE_NAME);
        format1_make(false);
        if (upgrade_with_writes(writes))
            break;
        assert_whole(true);
        int64_t format = scene_sql("PRAGMA user_version");
        kills_by_format[format]++;
        ck_assert_int_eq(
            scene_sql("SELECT count(*) FROM sqlite_master WHERE tbl_name = 'findings'"),
            format == 1 ? 0 : 4);
        assert_whole(false);
    }
    ck_assert(kills_by_format[1] > 0 && kills_by_format[FORMAT_VERSION] > 0);
}
