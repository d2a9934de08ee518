/*
 * The one file that a process under host/sandbox.h may write. A child that is forked before the
 * filter knows the path, and is given only the bytes, at which it does not look.
 *
 * The child sleeps until then. It takes no signal that was meant for our group, and ends with us.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* Such as output_write(). */
typedef int scribe_save_fn(const char *path, const struct buffer *content, struct error *err);

/* It starts as {0}. */
struct scribe {
    const char *path;
    pid_t pid; /* 0 for standard output, which needs no child */
    int fd;
};

/* It borrows `path`, where "-" is standard output. Call it before any thread is started. */
int scribe_start(struct scribe *scribe, const char *path, scribe_save_fn *save, struct error *err);

/* Only once. Returns what `save` did. */
int scribe_write(struct scribe *scribe, const struct buffer *content, struct error *err);

/* Nothing is written if it has not been by now. */
void scribe_deinit(struct scribe *scribe);
DEFINE_VALUE_CLEANUP(scribe_deinit, struct scribe)
