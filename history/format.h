/* The file: making it, knowing it from others, and sharing out the cap. See docs/history.md. */
#pragma once

#include "history/db.h"
#include "history/store.h"

enum {
    FORMAT_VERSION = 1,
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

/* The file and those beside it. */
int64_t format_bytes_on_disk(const char *path);
