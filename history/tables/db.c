#include "history/tables/db.h"

#include <stdarg.h>
#include <stdio.h>

void db_close(struct db *db)
{
    for (size_t i = 0; i < db->statement_count; i++)
        sqlite3_finalize(db->statements[i].prepared);
    free(db->statements);
    sqlite3_close(db->handle);
    *db = (struct db){0};
}

/* A quota or a limit on the size of files is a full disk to us. */
static int errno_from_system(int code)
{
    if (code == EDQUOT || code == EFBIG)
        return -ENOSPC;
    return code > 0 ? -code : -EIO;
}

static int guarded_write(sqlite3_file *file, const void *bytes, int size, sqlite3_int64 offset)
{
    struct journal_guard *guard = (struct journal_guard *)file->pMethods;
    if (offset + size > guard->max_bytes) {
        guard->refusal = DB_AT_CAP;
        return SQLITE_FULL;
    }
    int result = guard->unguarded->xWrite(file, bytes, size, offset);
    if (result != SQLITE_OK)
        guard->refusal = result == SQLITE_FULL ? -ENOSPC : errno_from_system(errno);
    return result;
}

/* SQLite has no limit of its own for this: journal_size_limit only cuts the file afterwards. */
void db_guard_journal(struct db *db, int64_t max_bytes)
{
    sqlite3_file *file = NULL;
    sqlite3_file_control(db->handle, "main", SQLITE_FCNTL_JOURNAL_POINTER, &file);
    if (!file || !file->pMethods) {
        db_fail(db, -EIO, "its file system does not allow a write-ahead log");
        return;
    }
    db->guard = (struct journal_guard){*file->pMethods, file->pMethods, max_bytes, 0};
    db->guard.methods.xWrite = guarded_write;
    file->pMethods = &db->guard.methods;
}

void db_fail(struct db *db, int code, const char *format, ...)
{
    if (db->status < 0)
        return;
    db->status = code;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(db->failure.message, sizeof db->failure.message, format, arguments);
    va_end(arguments);
}

void db_fail_damaged(struct db *db, const char *what)
{
    db_fail(db, -EBADMSG, "%s is damaged", what);
}

bool db_check(struct db *db, int status)
{
    if (status < 0)
        db_fail(db, status, "%s", strerror(-status));
    return db->status == 0;
}

static int errno_of(const struct db *db, int result)
{
    if (db->guard.refusal)
        return db->guard.refusal;
    if (result == SQLITE_IOERR_NOMEM)
        return -ENOMEM;
    switch (result & 0xff) {
    case SQLITE_FULL: /* a transaction writes only to the journal, so there it is max_page_count */
        return db->is_in_transaction ? DB_AT_CAP : -ENOSPC;
    case SQLITE_BUSY:
    case SQLITE_LOCKED:
    case SQLITE_PROTOCOL:
        return -EBUSY;
    case SQLITE_READONLY:
        return -EROFS;
    case SQLITE_PERM:
        return -EACCES;
    case SQLITE_NOMEM:
        return -ENOMEM;
    case SQLITE_INTERRUPT:
        return -E2BIG;
    case SQLITE_IOERR:
    case SQLITE_CANTOPEN:
        return errno_from_system(sqlite3_system_errno(db->handle));
    default: /* our statements are fixed, so a missing table or a broken constraint is damage too */
        return -EBADMSG;
    }
}

bool db_check_sqlite(struct db *db, int result)
{
    if (result == SQLITE_OK || result == SQLITE_ROW || result == SQLITE_DONE)
        return db->status == 0;
    int code = errno_of(db, result);
    db->guard.refusal = 0;
    if (code == -EBADMSG)
        db_fail(db, code, "it is damaged (%s)", sqlite3_errmsg(db->handle));
    else if (code == DB_AT_CAP)
        db_fail(db, code, "there is no room under max_size");
    else
        db_check(db, code);
    return false;
}

int db_take_status(struct db *db, struct error *err)
{
    int status = db->status;
    db->status = 0;
    return status < 0 ? error_set(err, status, "%s", db->failure.message) : 0;
}

void db_script(struct db *db, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *sql = NULL;
    int length = vasprintf(&sql, format, arguments);
    va_end(arguments);
    if (db_check(db, length < 0 ? -ENOMEM : 0))
        db_check_sqlite(db, sqlite3_exec(db->handle, sql, NULL, NULL, NULL));
    if (length >= 0)
        free(sql);
}

static sqlite3_stmt *statement_for(struct db *db, const char *sql)
{
    for (size_t i = 0; i < db->statement_count; i++)
        if (db->statements[i].sql == sql)
            return db->statements[i].prepared;
    sqlite3_stmt *prepared = NULL;
    if (!db_check_sqlite(db, sqlite3_prepare_v2(db->handle, sql, -1, &prepared, NULL)))
        return NULL;
    struct statement *slot = ARRAY_PUSH(db->statements, db->statement_count);
    if (!slot) {
        sqlite3_finalize(prepared);
        db_check(db, -ENOMEM);
        return NULL;
    }
    *slot = (struct statement){sql, prepared};
    return prepared;
}

static int bind_buffer(sqlite3_stmt *rows, int number, const struct buffer *buffer)
{
    if (buffer->failed)
        return SQLITE_NOMEM;
    return sqlite3_bind_blob64(rows, number, buffer_text(buffer), buffer->size, SQLITE_STATIC);
}

static int bind_next(sqlite3_stmt *rows, int number, char type, va_list *arguments)
{
    switch (type) {
    case 'i':
        return sqlite3_bind_int64(rows, number, va_arg(*arguments, int64_t));
    case 'd':
        return sqlite3_bind_double(rows, number, va_arg(*arguments, double));
    case 't':
        return sqlite3_bind_text(rows, number, va_arg(*arguments, const char *), -1, SQLITE_STATIC);
    default:
        return bind_buffer(rows, number, va_arg(*arguments, const struct buffer *));
    }
}

sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...)
{
    sqlite3_stmt *rows = db->status < 0 ? NULL : statement_for(db, sql);
    va_list arguments;
    va_start(arguments, types);
    for (int i = 0; rows && types[i]; i++)
        db_check_sqlite(db, bind_next(rows, i + 1, types[i], &arguments));
    va_end(arguments);
    return rows;
}

/* Reading a text takes memory. Later, a failure would pass for an empty text, or for damage. */
static bool texts_fetch(struct db *db, sqlite3_stmt *row)
{
    for (int i = 0, count = sqlite3_column_count(row); i < count; i++)
        if (sqlite3_column_type(row, i) == SQLITE_TEXT && !sqlite3_column_text(row, i))
            return db_check(db, -ENOMEM);
    return true;
}

bool db_next(struct db *db, sqlite3_stmt *rows)
{
    if (db->status < 0)
        return false;
    int result = sqlite3_step(rows);
    return db_check_sqlite(db, result) && result == SQLITE_ROW && texts_fetch(db, rows);
}

int64_t db_finish(struct db *db, sqlite3_stmt *rows)
{
    int64_t number = db_next(db, rows) ? sqlite3_column_int64(rows, 0) : 0;
    sqlite3_reset(rows);
    return number;
}

const char *db_text(sqlite3_stmt *rows, int column)
{
    const char *text = (const char *)sqlite3_column_text(rows, column);
    return text ? text : "";
}

struct cursor db_blob(sqlite3_stmt *rows, int column)
{
    const void *bytes = sqlite3_column_blob(rows, column);
    return cursor_over(bytes, bytes ? (size_t)sqlite3_column_bytes(rows, column) : 0);
}

void db_begin(struct db *db, bool is_writing)
{
    db->is_in_transaction = true;
    db_run(db, is_writing ? "BEGIN IMMEDIATE" : "BEGIN", "");
}

void db_rollback(struct db *db)
{
    db->is_in_transaction = false;
    if (!sqlite3_get_autocommit(db->handle))
        sqlite3_exec(db->handle, "ROLLBACK", NULL, NULL, NULL);
    /* The kernel has these pages too. Kept here, they would grow our memory with the file. */
    sqlite3_db_release_memory(db->handle);
}

void db_commit(struct db *db)
{
    db_run(db, "COMMIT", "");
    db_rollback(db);
}
