/* Reads folded stacks as any tool writes them, a piece at a time. It trusts nothing in them. */
#pragma once

#include "model/pile.h"

enum {
    FOLDED_MAX_LINE_BYTES = 16 << 20
};

/* It starts with `pile` and `name`, and the rest 0. */
struct folded_reader {
    struct pile *pile; /* not owned; each count goes there, as samples that weigh 1 */
    const char *name;  /* for errors, which start with "NAME:LINE: " */
    /* It is async-profiler's allocation output: Java frames, and the class as each leaf. */
    bool is_alloc;
    const char *event; /* EVENT_WALL or EVENT_ALLOC, once a leaf has told; else NULL */
    uint64_t lines_read;
    double samples;
    struct buffer line;
};

/* -EBADMSG for what is not folded stacks. Pieces may end anywhere. */
int folded_read(struct folded_reader *reader, const char *bytes, size_t size, struct error *err);

/* Takes a last line that has no line end. */
int folded_read_end(struct folded_reader *reader, struct error *err);

static inline void folded_reader_deinit_at_exit(struct folded_reader *reader)
{
    buffer_deinit(&reader->line);
}
