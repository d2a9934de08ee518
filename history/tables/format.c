#include "history/tables/format.h"

#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "host/file.h"

enum {
    APPLICATION_ID = 0x70666768, /* "pfgh" */
    HEADER_BYTES = 100,
    HEADER_VERSION_OFFSET = 60,
    HEADER_APPLICATION_OFFSET = 68,
    JOURNAL_INDEX_BYTES = 64 << 10, /* enough for the largest journal */
    CACHE_KB = 768,
    BUSY_TIMEOUT_MS = 1000,
    OLDEST_SQLITE = 3026000, /* no statement may need a later one */
};

static const char schema[] =
    "CREATE TABLE state (clock INT, job_clock INT, sighted REAL, windows_rolled INT,"
    " quarters_rolled INT, day_bytes INT, run_bytes INT);"
    "INSERT INTO state VALUES (0, 0, 0, 0, 0, 0, 0);"
    "CREATE TABLE names (id INTEGER PRIMARY KEY, hash INT, text TEXT);"
    "CREATE INDEX names_by_hash ON names (hash);"
    "CREATE TABLE name_uses (block INTEGER PRIMARY KEY, counts BLOB);"
    "CREATE TABLE metrics (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT, kind TEXT, units TEXT,"
    " family TEXT, title TEXT, description TEXT, listed INT, UNIQUE (name, kind, units));"
    "CREATE TABLE spans (id INTEGER PRIMARY KEY, until INT, start INT, last_start INT, stop REAL,"
    " seconds REAL, windows INT, sums BLOB);"
    "CREATE TABLE details (id INTEGER PRIMARY KEY, shares BLOB, stacks BLOB);"
    "CREATE TABLE runs (key INTEGER PRIMARY KEY, run INT UNIQUE, mark INT, scheduler TEXT, id TEXT,"
    " alias TEXT, name TEXT, user TEXT, uid INT, by_environment INT, start REAL, stop REAL,"
    " first_clock INT, last_clock INT, stacks_kept INT, cpu_seconds REAL, job_clock INT,"
    " idle_hash INT, idle BLOB, sums BLOB);"
    "CREATE INDEX runs_by_id ON runs (id, by_environment, first_clock, start);"
    "CREATE INDEX runs_by_alias ON runs (alias, by_environment, first_clock, start)"
    " WHERE alias <> '';"
    "CREATE INDEX runs_by_stop ON runs (stop, start, uid, user, scheduler);"
    "CREATE INDEX runs_by_age ON runs (stacks_kept, last_clock) WHERE stop > 0;"
    "CREATE TABLE run_profiles (key INTEGER PRIMARY KEY, builds BLOB, stacks BLOB);";

/* What format 2 added. */
static const char findings_schema[] =
    "CREATE TABLE findings (id INTEGER PRIMARY KEY, is_open INT, clock INT, since INT,"
    " closed_at INT, run INT, scheduler TEXT, job TEXT, alias TEXT, uid INT, body BLOB);"
    "CREATE INDEX findings_by_age ON findings (is_open, clock);"
    "CREATE INDEX findings_by_time ON findings (since, is_open, closed_at);"
    "CREATE INDEX findings_by_run ON findings (run, since);";

/* And format 3. */
static const char wall_schema[] =
    "CREATE TABLE wall (id INTEGER PRIMARY KEY, times BLOB, stacks BLOB);";

const char *const journal_suffixes[JOURNAL_FILES] = {
    [JOURNAL_LOG] = "-wal", [JOURNAL_INDEX] = "-shm"};

struct path path_with(const char *path, const char *suffix)
{
    struct path out;
    snprintf(out.text, sizeof out.text, "%s%s", path, suffix);
    return out;
}

static int64_t size_of(const char *path)
{
    struct stat info;
    return stat(path, &info) == 0 ? info.st_size : 0;
}

int64_t format_bytes_on_disk(const char *path)
{
    int64_t bytes = size_of(path);
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        bytes += size_of(path_with(path, journal_suffixes[i]).text);
    return bytes;
}

struct budget format_budget(int64_t max_bytes)
{
    int64_t journal = MIN(MAX(max_bytes / 8, MIN(max_bytes / 3, 2 << 20)), 24 << 20);
    int64_t file = max_bytes - journal - JOURNAL_INDEX_BYTES;
    return (struct budget){file - file % FORMAT_PAGE_BYTES, journal, MIN(file / 8, 4 << 20)};
}

static void connect_to(struct db *db, const char *name, int flags)
{
    int result = sqlite3_open_v2(name, &db->handle, flags | SQLITE_OPEN_NOMUTEX, NULL);
    if (!db_check_sqlite(db, result))
        return;
    sqlite3_busy_timeout(db->handle, BUSY_TIMEOUT_MS);
    /* Until the file is known to be ours, closing it must not write to it. */
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, NULL);
}

static void schema_create(struct db *db)
{
    db_script(db,
              "PRAGMA page_size = %d; PRAGMA auto_vacuum = INCREMENTAL;"
              "PRAGMA journal_mode = MEMORY; BEGIN; PRAGMA application_id = %d;"
              "PRAGMA user_version = %d; %s %s %s COMMIT",
              FORMAT_PAGE_BYTES, APPLICATION_ID, FORMAT_VERSION, schema, findings_schema,
              wall_schema);
}

bool format_has(struct db *db, int version)
{
    return db_run(db, "PRAGMA user_version", "") >= version;
}

bool format_is_old(struct db *db)
{
    return !format_has(db, FORMAT_VERSION) && db->status == 0;
}

void format_upgrade(struct db *db)
{
    db_begin(db, true);
    db_script(db, "%s %s PRAGMA user_version = %d",
              format_has(db, FORMAT_WITH_FINDINGS) ? "" : findings_schema, wall_schema,
              FORMAT_VERSION);
    db_commit(db);
}

static void draft_fill(struct db *db, const char *draft)
{
    struct db maker = {0};
    connect_to(&maker, draft, SQLITE_OPEN_READWRITE);
    schema_create(&maker);
    db_script(&maker, "PRAGMA journal_mode = WAL");
    if (maker.status < 0)
        db_fail(db, maker.status, "%s", maker.failure.message);
    db_close(&maker);
}

/* It is made under another name, so that a kill leaves either no file or a whole one. */
static void file_create(struct db *db, const char *path)
{
    struct path draft = path_with(path, "-new");
    if (!db_check(db, file_make_parents(path)))
        return;
    unlink(draft.text);
    int fd = open(draft.text, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (!db_check(db, fd < 0 ? last_errno() : 0))
        return;
    close(fd);
    draft_fill(db, draft.text);
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        unlink(path_with(path, journal_suffixes[i]).text);
    if (db->status < 0 || !db_check(db, rename(draft.text, path) < 0 ? last_errno() : 0))
        unlink(draft.text);
}

static void identity_check(struct db *db, int64_t application, int64_t version)
{
    if (application != APPLICATION_ID || version < 1)
        db_fail(db, -EBADMSG, "it is damaged, or is not a history file of perfgauge");
    else if (version > FORMAT_VERSION)
        db_fail(db, -EPROTO,
                "it has format %lld, and this perfgauge knows only %d; upgrade perfgauge, or move "
                "the file away",
                (long long)version, FORMAT_VERSION);
}

static uint32_t header_number(const char *header, size_t offset)
{
    struct cursor cursor = cursor_over(header + offset, HEADER_BYTES - offset);
    return be32toh(cursor_u32(&cursor));
}

/*
 * A statement would make side files, so the header is read raw. It is read through SQLite's own
 * descriptor, because closing another would drop every lock that this process has on the file.
 */
static void header_check(struct db *db)
{
    sqlite3_file *file = NULL;
    char header[HEADER_BYTES] = "";
    if (db->status < 0)
        return;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_FILE_POINTER, &file);
    int result = file->pMethods->xRead(file, header, sizeof header, 0);
    if (result != SQLITE_IOERR_SHORT_READ)
        db_check_sqlite(db, result);
    bool is_sqlite = memcmp(header, "SQLite format 3", sizeof "SQLite format 3") == 0;
    identity_check(db, is_sqlite ? header_number(header, HEADER_APPLICATION_OFFSET) : 0,
                   header_number(header, HEADER_VERSION_OFFSET));
}

/* The journal may hold a later header than the file. */
static void contents_check(struct db *db)
{
    header_check(db);
    int64_t application = db_run(db, "PRAGMA application_id", "");
    identity_check(db, application, db_run(db, "PRAGMA user_version", ""));
}

/* Where no side file can be made there is no writer either, and no locks are needed. */
static void reopen_without_locks(struct db *db, const char *path)
{
    CLEANUP(buffer_deinit) struct buffer uri = {0};
    buffer_append_text(&uri, "file:");
    for (const char *next = path; *next; next++)
        buffer_printf(&uri, "%%%02x", (unsigned char)*next);
    buffer_append_text(&uri, "?immutable=1");
    db_close(db);
    if (db_check(db, buffer_status(&uri)))
        connect_to(db, uri.data, SQLITE_OPEN_READONLY | SQLITE_OPEN_URI);
    contents_check(db);
}

static void reader_open(struct db *db, const char *path)
{
    if (!db_check(db, faccessat(AT_FDCWD, path, R_OK, AT_EACCESS) < 0 ? last_errno() : 0) ||
        !db_check(db, size_of(path) == 0 ? -ENOENT : 0))
        return;
    connect_to(db, path, SQLITE_OPEN_READONLY);
    contents_check(db);
    bool lacks_side_files = db->status == -EROFS || db->status == -EACCES ||
                            db->status == -ENOENT || db->status == -ENOSPC;
    if (lacks_side_files && size_of(path_with(path, journal_suffixes[JOURNAL_LOG]).text) == 0)
        reopen_without_locks(db, path);
}

static void make_private(const char *path)
{
    chmod(path, 0600);
    for (size_t i = 0; i < ARRAY_SIZE(journal_suffixes); i++)
        chmod(path_with(path, journal_suffixes[i]).text, 0600);
}

static void writer_open(struct db *db, const struct store_options *options)
{
    const char *path = options->path;
    struct stat info;
    if (stat(path, &info) < 0 ? errno == ENOENT : S_ISREG(info.st_mode) && info.st_size == 0)
        file_create(db, path);
    /* SQLite would fall back to reading without a word. */
    if (!db_check(db, faccessat(AT_FDCWD, path, R_OK | W_OK, AT_EACCESS) < 0 ? last_errno() : 0))
        return;
    connect_to(db, path, SQLITE_OPEN_READWRITE);
    contents_check(db);
    if (db->status < 0)
        return;
    make_private(path);
    sqlite3_db_config(db->handle, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 0, NULL);
    int64_t journal_bytes = format_budget(options->max_bytes).journal_bytes;
    db_script(db,
              "PRAGMA journal_mode = WAL; PRAGMA synchronous = %s; PRAGMA wal_autocheckpoint = %d;"
              "PRAGMA journal_size_limit = %lld; SELECT clock FROM state",
              options->skips_sync ? "OFF" : "NORMAL",
              (int)(MIN(journal_bytes / 4, 2 << 20) / FORMAT_PAGE_BYTES), (long long)journal_bytes);
    if (db->status == 0)
        db_guard_journal(db, journal_bytes);
}

void format_open(struct db *db, const struct store_options *options)
{
    /* Its refusal of a statement would pass for damage to the file. */
    if (sqlite3_libversion_number() < OLDEST_SQLITE) {
        db_fail(db, -ENOTSUP, "SQLite %s is too old; install 3.26 or later", sqlite3_libversion());
    } else if (!options->path) {
        connect_to(db, ":memory:", SQLITE_OPEN_READWRITE);
        schema_create(db);
    } else if (options->is_read_only) {
        reader_open(db, options->path);
    } else {
        writer_open(db, options);
    }
    db_script(db,
              "PRAGMA cache_size = -%d; PRAGMA mmap_size = 0; PRAGMA temp_store = MEMORY;"
              "PRAGMA secure_delete = FAST; PRAGMA trusted_schema = OFF;"
              "PRAGMA cell_size_check = ON",
              CACHE_KB);
}
