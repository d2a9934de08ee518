/*
 * The windows that wait for a disk, the oldest first. It holds a reference to each, so it belongs
 * to the loop's thread.
 *
 * Past its limits it is crowded, and its owner may move the oldest elsewhere. It has a quarter more
 * room than that, for while the owner cannot.
 */
#pragma once

#include "model/window.h"

enum {
    BACKLOG_MAX_WINDOWS = 720,
    BACKLOG_ROOM = BACKLOG_MAX_WINDOWS + BACKLOG_MAX_WINDOWS / 4,
};

struct backlog {
    const struct window *windows[BACKLOG_ROOM];
    size_t sizes[BACKLOG_ROOM];
    size_t count, max_count;
    size_t bytes, max_bytes;
};

/* `max_count` is from 2 to BACKLOG_MAX_WINDOWS. */
void backlog_init(struct backlog *backlog, size_t max_count, size_t max_bytes);
void backlog_deinit(struct backlog *backlog);

/* Returns how many it dropped for room: the oldest but for the first, which may be in use. */
size_t backlog_push(struct backlog *backlog, const struct window *window);
void backlog_pop(struct backlog *backlog);

bool backlog_is_crowded(const struct backlog *backlog);
