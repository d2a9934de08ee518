/* A window's way into the tables. */
#pragma once

#include "history/tables/tables.h"

/* What a window gives up, when the whole of it does not fit under the cap. */
enum thrift {
    THRIFT_NONE,
    THRIFT_NO_NAMES,    /* its samples count as overflow */
    THRIFT_NO_NEW_RUNS, /* and jobs that have no row get none, and findings wait */
};

/* The `parts` of a window that an append may leave out. */
enum {
    APPEND_PROFILE = 1 << 0,
    APPEND_WALL = 1 << 1,
};

/* Within a transaction. It does not roll up, and deletes only surplus findings. */
void append_window(struct store *store, const struct window *window, unsigned parts,
                   enum thrift thrift);
