/*
 * The store, kept off an event loop: windows queue up here, and a thread of its own does all that
 * touches the disk. Nothing that becomes of the disk or the file makes the loop wait.
 *
 * Every call and callback is on the loop's thread, which alone retains and releases windows.
 * docs/history.md says what happens when the disk fails.
 */
#pragma once

#include <event2/event.h>

#include "history/options.h"
#include "history/store.h"

enum {
    ARCHIVE_QUEUE_WINDOWS = 720,
    ARCHIVE_QUEUE_BYTES = 16 << 20,
};

struct archive;

/*
 * Trouble with the disk is no failure here: it is logged, and shows in the status. A disk that
 * keeps one call waiting for `patience_ns` is taken to hang, and no question waits longer.
 */
int archive_create(struct event_base *loop, const struct history_options *options,
                   int64_t patience_ns, struct archive **out, struct error *err);

/*
 * Gives queued windows half the patience to reach the disk. A thread that still hangs is left
 * behind with what it holds. Questions get no answer.
 */
void archive_destroy(struct archive *archive);

/*
 * The jobs that an earlier agent left running, which the caller frees. It waits a second at most,
 * and works once, before the first window.
 */
size_t archive_take_running(struct archive *archive, struct job **out);

/* The file follows when the next window is stored. What was kept only in memory is let go. */
void archive_resize(struct archive *archive, int64_t max_bytes);

void archive_store(struct archive *archive, const struct window *window);

/* Whether to take a question now: -EBUSY past the viewer's share, -ETIMEDOUT if the disk hangs. */
int archive_admit(struct archive *archive, struct viewer viewer, struct error *err);

/*
 * `status` is that of store_answer() or archive_admit(). `answer` is lent, and only if that is 0.
 * It must not call the archive.
 */
typedef void archive_answer_fn(void *asker, int status, const struct message *answer,
                               const struct error *err);

struct inquiry {
    json_t *request; /* retained; it must not change */
    struct viewer viewer;
    const struct window *open; /* all since the last archive_store(), or NULL; retained */
    archive_answer_fn *done;   /* called once, and perhaps at once */
    void *asker;
    /* If not NULL, it stands for the next window to be stored, and `open` is all since that. */
    const struct window *closing;
};

/* Trusted viewers go first. The caller bounds how many wait. */
void archive_ask(struct archive *archive, const struct inquiry *inquiry);

/* The asker's questions get no answer. */
void archive_forget(struct archive *archive, const void *asker);

/* The windows that are queued, and those given up since one was last stored. */
uint64_t archive_unstored(const struct archive *archive);

/* What the queue and the store have given up, since the start. */
uint64_t archive_dropped(const struct archive *archive);

bool archive_has_failed(const struct archive *archive);

/* {"state", "reason", "path", "bytes", "max_bytes", "first", "queued", "dropped"} */
json_t *archive_status(const struct archive *archive);
