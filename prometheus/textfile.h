/*
 * The page as a file for node_exporter, replaced atomically by a thread of its own. If the disk is
 * slow, only the newest page waits. It belongs to the loop's thread.
 */
#pragma once

#include <event2/event.h>

#include "base/error.h"
#include "prometheus/page.h"

struct textfile;

int textfile_create(struct event_base *loop, const char *path, struct textfile **out,
                    struct error *err);

/* Gives what is pending half a second. */
void textfile_destroy(struct textfile *file);

/* Retains the page. NULL removes the file. */
void textfile_publish(struct textfile *file, struct page *page);

struct textfile_status {
    const char *trouble; /* empty if all is well */
    uint64_t written;
    uint64_t dropped;
};
struct textfile_status textfile_status(const struct textfile *file);

/* Whether writing is likely to work. It may block, and leaves nothing. */
int textfile_check(const char *path, struct error *err);
