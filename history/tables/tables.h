/*
 * The inside of a store, which the files of history/ share, and its transactions. Within one, every
 * failure is left in `db`.
 *
 * Wall clocks step, so order and age go by the store's own clock: the milliseconds of all windows
 * that were ever appended.
 */
#pragma once

#include "history/tables/blob.h"
#include "history/tables/format.h"
#include "history/tables/metrics.h"
#include "history/tables/shares.h"
#include "history/tables/stacks.h"

#define CLOCK_LIMIT (INT64_C(1) << 48)

enum {
    FILE_BYTES_PER_STACK = 2 << 10, /* for tables_afford() */
};

enum tier {
    TIER_WINDOWS,
    TIER_QUARTERS,
    TIER_DAYS,
};

/* The table `state`. */
struct state {
    int64_t clock;
    int64_t job_clock;         /* microseconds, of only the windows that counted jobs */
    double sighted;            /* when the last of those ended, in epoch seconds */
    int64_t rolled[TIER_DAYS]; /* the clock up to which a tier is also in the next one */
    int64_t day_bytes;         /* about what the rows of days take */
    int64_t run_bytes;         /* and those of runs */
};

struct store {
    struct db db;
    char *path; /* NULL in memory */
    bool is_read_only;
    struct budget budget;
    struct packer packer;
    struct names names;
    struct numbering node_numbering;
    struct numbering job_numbering;
    struct state state;
    uint64_t dropping; /* what this transaction gives up */
    uint64_t dropped;  /* and the committed ones did */
};

void tables_begin(struct store *store, bool is_writing);
void tables_commit(struct store *store);

/* Ends a transaction and undoes whatever it wrote. */
void tables_abandon(struct store *store);

/* The pages that hold something. */
int64_t tables_used_bytes(struct store *store);

/* `wanted` of something, or fewer in a file too small to spare `file_bytes_each` for each. */
size_t tables_afford(const struct store *store, size_t wanted, int64_t file_bytes_each);

/* Blobs to and from the columns. `out` is empty. */
void tables_pack_sums(const struct sums *sums, struct buffer *out);
void tables_unpack_sums(struct store *store, struct cursor blob, struct sums *out);
void tables_pack_stacks(struct store *store, const struct stacks *stacks, struct buffer *out);
void tables_unpack_stacks(struct store *store, struct cursor blob, struct stacks *out);
void tables_pack_shares(struct store *store, const struct shares *shares, struct buffer *out);

/* Adds to `into`. `choose` may be NULL. */
void tables_unpack_shares(struct store *store, struct cursor blob, stacks_choose_fn *choose,
                          const void *context, struct shares *into);

/* Takes note of what a decoder returned, and of bytes that it left. */
void tables_check_decoded(struct store *store, int status, const struct cursor *rest,
                          const char *what);
