/*
 * The windows that wait for the disk, the oldest first. It holds a reference to each, so it belongs
 * to the loop's thread. It starts as {0}.
 *
 * Past the limits in archive.h it is crowded, and its owner should move the oldest elsewhere. It
 * has a quarter more room than that, for while the owner cannot.
 */
#pragma once

#include "history/archive.h"

enum {
    BACKLOG_ROOM = ARCHIVE_QUEUE_WINDOWS + ARCHIVE_QUEUE_WINDOWS / 4,
    BACKLOG_ROOM_BYTES = ARCHIVE_QUEUE_BYTES + ARCHIVE_QUEUE_BYTES / 4,
};

struct backlog {
    const struct window *windows[BACKLOG_ROOM];
    size_t sizes[BACKLOG_ROOM];
    size_t count;
    size_t bytes;
};

void backlog_deinit(struct backlog *backlog);

/* Returns how many it dropped for room: the oldest but for the first, which may be in use. */
size_t backlog_push(struct backlog *backlog, const struct window *window);
void backlog_pop(struct backlog *backlog);

bool backlog_is_crowded(const struct backlog *backlog);
