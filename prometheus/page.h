/*
 * One rendering, shared by all who are being sent it. Its text never changes once it is shared.
 * The count belongs to the loop's thread.
 */
#pragma once

#include "base/buffer.h"
#include "base/cleanup.h"

enum page_state {
    PAGE_STARTING, /* the first window has yet to end */
    PAGE_FRESH,
    PAGE_DOWN, /* windows have stopped */
};

struct page {
    enum page_state state;
    struct buffer text;
    struct buffer gzipped;
    unsigned references;
};

/* NULL if memory runs out. */
struct page *page_create(enum page_state state);
struct page *page_retain(struct page *page);
void page_release(struct page *page);
DEFINE_CLEANUP(page_release, struct page *)

/* Compressed at the first call. NULL if memory runs out. */
const struct buffer *page_gzipped(struct page *page);
