/*
 * The findings that are open, and those whose closing is yet to be told. A series knows its finding
 * by id, and must hold it in every window: one that nobody holds has lost its subject, and lapses.
 */
#pragma once

#include "model/window.h"

enum {
    DOCKET_MAX_OF_USER = 8, /* open findings on one user's batch workloads */
    DOCKET_SIZE = 2 * FINDINGS_MAX_OPEN,
};

struct docket_entry {
    struct finding finding;
    bool is_held;
    bool is_rationed; /* it counts against its user */
};

/* Starts as {0}, but for the first two. */
struct docket {
    uint64_t random;
    size_t reserved;                           /* places that are kept for rules on the node */
    struct docket_entry *entries[DOCKET_SIZE]; /* the open ones first, by how bad they are */
    size_t count;
};

void docket_deinit(struct docket *docket);

/* Takes a copy as it is. NULL if there is no room. */
struct docket_entry *docket_put(struct docket *docket, const struct finding *finding);

/* Opens a copy as news, and returns its id; or 0 if there is no room. */
uint64_t docket_open(struct docket *docket, const struct finding *finding, bool is_rationed);

/* NULL unless it is open. */
struct finding *docket_hold(struct docket *docket, uint64_t id);

/* 0, or -ENOENT unless it is open. Its time of closing is that of the window that tells of it. */
int docket_close(struct docket *docket, uint64_t id, enum finding_state state);

/* Begins a window: nothing is held, and the shifts that were found by `moment` are accepted. */
void docket_begin(struct docket *docket, int64_t accepted_up_to);

/* Ends it: moves the news into the window, after the findings that are open. */
void docket_publish(struct docket *docket, struct window *window, int64_t now);

size_t docket_open_count(const struct docket *docket);
void docket_sort(struct docket *docket);
