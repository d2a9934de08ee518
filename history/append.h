/* A window's way into the tables. */
#pragma once

#include "history/tables.h"

/* What a window gives up, when the whole of it does not fit under the cap. */
enum thrift {
    THRIFT_NONE,
    THRIFT_NO_NAMES,    /* its samples count as overflow */
    THRIFT_NO_NEW_RUNS, /* and jobs that have no row get none, and findings wait */
};

/* Within a transaction. It does not roll up, and deletes only surplus findings. */
/* `profile` is the window's, or NULL to leave it out. */
void append_window(struct store *store, const struct window *window, const struct profile *profile,
                   enum thrift thrift);
