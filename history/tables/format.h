/* The file: making it, knowing it from others, and sharing out the cap. See docs/history.md. */
#pragma once

#include <limits.h>

#include "history/store.h"
#include "history/tables/db.h"

enum {
    FORMAT_VERSION = 3,
    FORMAT_WITH_FINDINGS = 2,
    FORMAT_WITH_WALL = 3,
    FORMAT_PAGE_BYTES = 4096,
};

/* How the cap is spent. The rest of it is for the journal's index. */
struct budget {
    int64_t file_bytes;
    int64_t journal_bytes;
    int64_t spare_bytes; /* of the file, kept free for the next window */
};

struct budget format_budget(int64_t max_bytes);

/* Opens the file, or makes it. A failure is left in `db`, which must be closed either way. */
void format_open(struct db *db, const struct store_options *options);

/* Whether an open file has what that version brought. A reader takes an old file as it is. */
bool format_has(struct db *db, int version);

/* Whether it has an earlier format, which must be upgraded before it is appended to. */
bool format_is_old(struct db *db);

/* In one transaction, which takes a few pages. */
void format_upgrade(struct db *db);

enum {
    JOURNAL_LOG,
    JOURNAL_INDEX,
    JOURNAL_FILES,
};

/* SQLite looks for them under the file's name, so they follow it wherever it goes. */
extern const char *const journal_suffixes[JOURNAL_FILES];

struct path {
    char text[PATH_MAX + 16];
};
struct path path_with(const char *path, const char *suffix);

/* The file and those beside it. */
int64_t format_bytes_on_disk(const char *path);
