/*
 * A connection to SQLite, with its prepared statements.
 *
 * A failure is sticky, like a buffer's: later statements do nothing and yield no rows. So the code
 * between db_begin() and db_commit() runs straight through, and whatever it cannot do, such as
 * decoding a blob, it reports with db_fail(). One thread at a time.
 */
#pragma once

#include <sqlite3.h>

#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/cursor.h"
#include "base/error.h"

/* The file or its journal would have passed its share of the cap. */
#define DB_AT_CAP (-EFBIG)

struct statement {
    const char *sql;
    sqlite3_stmt *prepared;
};

/* Stands between SQLite and the journal file, to refuse a write past `max_bytes`. */
struct journal_guard {
    sqlite3_io_methods methods; /* first, so that the file's pointer to them leads here */
    const sqlite3_io_methods *unguarded;
    int64_t max_bytes;
    int refusal; /* why a write failed, until that is reported; SQLite would lose the errno */
};

struct db {
    sqlite3 *handle;
    struct statement *statements;
    size_t statement_count;
    struct journal_guard guard;
    bool is_in_transaction;
    int status; /* the first failure, until it is taken */
    struct error failure;
};

DEFINE_CLEANUP(sqlite3_reset, sqlite3_stmt *)

void db_close(struct db *db);

/* From now on the journal stays within `max_bytes`. It must be open. */
void db_guard_journal(struct db *db, int64_t max_bytes);

void db_fail(struct db *db, int code, const char *format, ...) PRINTF_LIKE(3, 4);
void db_fail_damaged(struct db *db, const char *what);

/* Takes note of a negative errno from work in memory, or of a result of SQLite. True if fine. */
bool db_check(struct db *db, int status);
bool db_check_sqlite(struct db *db, int result);

/* Hands over the failure, if any, and forgets it. */
int db_take_status(struct db *db, struct error *err);

/* Statements that are run seldom, and are not kept. No foreign text may go into them. */
void db_script(struct db *db, const char *format, ...) PRINTF_LIKE(2, 3);

/*
 * `sql` is a literal, by whose address the statement is kept. `types` has a letter for each
 * parameter: i for int64_t, d for double, t for text or NULL, b for a struct buffer *. Texts and
 * buffers must last until the statement is reset, which the caller does with CLEANUP.
 */
sqlite3_stmt *db_query(struct db *db, const char *sql, const char *types, ...);
bool db_next(struct db *db, sqlite3_stmt *rows);

/* Runs a statement, and yields the first column of its first row, or 0. */
#define db_run(db, ...) db_finish((db), db_query((db), __VA_ARGS__))
int64_t db_finish(struct db *db, sqlite3_stmt *rows);

/* These last until the next row. A text is never NULL. */
const char *db_text(sqlite3_stmt *rows, int column);
struct cursor db_blob(sqlite3_stmt *rows, int column);

void db_begin(struct db *db, bool is_writing);
void db_rollback(struct db *db);

/* Rolls back instead if anything failed. */
void db_commit(struct db *db);
