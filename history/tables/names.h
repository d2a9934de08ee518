/*
 * The names of functions, binaries and builds, and the values of text metrics. Each is stored once,
 * and blobs refer to it by number. Its uses are counted, and it goes with the last one. Failures
 * are left in the db.
 */
#pragma once

#include "base/intern.h"
#include "history/tables/db.h"

#define NAME_NONE UINT64_C(0)
#define NAME_LIMIT (UINT64_C(1) << 48)

/* These have no rows, so that stacks can be cut down without the db. */
enum {
    NAME_LABEL = 1,
    NAME_CUT_OFF,
    NAME_CALLERS_NOT_KEPT,
    NAME_FIRST_STORED,
};

#define FRAME_CALLERS_NOT_KEPT "callers not kept in history"

enum {
    NAMES_HINTS = 256
};

struct names {
    struct db *db;
    struct intern cache;      /* texts that were looked up lately */
    struct buffer cached_ids; /* uint64_t, by the cache's numbers; NAME_NONE once it is deleted */
    struct intern blocks;     /* of uses, that this transaction changes */
    struct buffer changes;    /* by the numbers of `blocks` */
    uint32_t hints[NAMES_HINTS]; /* where in `blocks` one was found last, by its low bits */
    int64_t allowance_bytes;     /* what new names may still take */
    uint64_t refused;            /* names that the allowance had no room for */
};

void names_init(struct names *names, struct db *db);

/* Also what a rollback calls for. It stays usable. */
void names_forget(struct names *names);

/* The text's number, or NAME_NONE if it is new and there is no room. */
uint64_t names_add(struct names *names, const char *text);

/* Replaces what `out` holds. */
void names_get(struct names *names, uint64_t id, struct buffer *out);

/* Notes that a stored blob has begun (+1) or ceased (-1) to use a name. */
void names_count_use(struct names *names, uint64_t id, int change);

/* Stores the uses that were noted, and deletes the names that are left with none. */
void names_settle(struct names *names);
