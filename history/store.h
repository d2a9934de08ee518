/*
 * The node's history in one SQLite file, under a size cap that includes its journal. Calls block on
 * the disk; history/archive.h keeps them off the agent's loop. One thread at a time. It never
 * retains or releases a window or catalogue that it is given, so those may belong to another
 * thread.
 *
 * Failures that callers tell apart: -EBADMSG, the file is damaged or is not ours; -EPROTO, it has a
 * newer format and was left untouched; -ENOENT, there is no file to read.
 */
#pragma once

#include "model/message.h"

#define STORE_FILE_NAME "history.db"
#define STORE_LEAST_BYTES (INT64_C(1) << 20)

struct store_options {
    const char *path; /* NULL keeps it in memory */
    int64_t max_bytes;
    bool is_read_only; /* works beside a writer, and after one was killed */
    bool skips_sync;   /* for simulations: a power cut may then damage the file */
};

struct store;

int store_open(const struct store_options *options, struct store **out, struct error *err);
void store_close(struct store *store);
DEFINE_CLEANUP(store_close, struct store *)

/*
 * Stores the window and adds its usages to their runs' totals, all or nothing. Stored runs that it
 * does not list have ended, unless it has no usages at all, and open findings that it does not
 * list have lapsed. It also does a bounded share of rolling up and of making room.
 */
int store_append(struct store *store, const struct window *window, struct error *err);

/*
 * The jobs that may go on, with their marks: those that were running in the last stored window, and
 * the latest that ended, which may only be between two steps. The caller frees them.
 */
int store_list_running(struct store *store, struct job **jobs, size_t *count, struct error *err);

/* Who asks. One who is not trusted sees the node's numbers, and jobs and names only of this uid. */
struct viewer {
    bool is_trusted;
    uid_t uid;
};

struct question {
    const json_t *request; /* `jobs`, `job`, `span`, `series` or `findings` of docs/socket.md */
    struct viewer viewer;
    /*
     * Not yet stored, the oldest first. The answer is what it would be if they were. A store that
     * is read-only takes none: -EROFS.
     */
    const struct window *const *recent;
    size_t recent_count;
};

/* -ENODATA if there is no such data for this viewer, and -EINVAL for a bad request. */
int store_answer(struct store *store, const struct question *question, struct message *out,
                 struct error *err);

struct store_extent {
    bool is_damaged; /* in the little that measuring reads */
    int64_t bytes;   /* with the journal */
    int64_t first;   /* the start of the oldest span, in epoch seconds; 0 if there is none */
    uint64_t
        dropped; /* spans, jobs and names given up early to stay under the cap, since opening */
};

struct store_extent store_measure(struct store *store);

/* The first second, since the epoch, that the latest stored window has no part in; or 0. */
int64_t store_end(struct store *store);
