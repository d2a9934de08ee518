#include "prometheus/page.h"

#include <zlib.h>

/* zlib then works in 48 KB instead of 256 KB, and lines repeat within far less. */
enum {
    WINDOW_BITS = 13,
    MEMORY_LEVEL = 5,
    AS_GZIP = 16,
};

struct page *page_create(enum page_state state)
{
    struct page *page = malloc(sizeof *page);
    if (page)
        *page = (struct page){.state = state, .references = 1};
    return page;
}

struct page *page_retain(struct page *page)
{
    page->references++;
    return page;
}

void page_release(struct page *page)
{
    if (!page || --page->references > 0)
        return;
    buffer_deinit(&page->text);
    buffer_deinit(&page->gzipped);
    free(page);
}

static void gzip(const struct buffer *text, struct buffer *out)
{
    z_stream stream = {.next_in = (Bytef *)text->data, .avail_in = (uInt)text->size};
    if (deflateInit2(&stream, Z_BEST_SPEED, Z_DEFLATED, WINDOW_BITS + AS_GZIP, MEMORY_LEVEL,
                     Z_DEFAULT_STRATEGY) != Z_OK)
        return;
    stream.avail_out = (uInt)deflateBound(&stream, text->size);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    if (stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END)
        buffer_commit(out, stream.total_out);
    deflateEnd(&stream);
}

const struct buffer *page_gzipped(struct page *page)
{
    if (page->gzipped.size == 0)
        gzip(&page->text, &page->gzipped);
    return page->gzipped.size > 0 ? &page->gzipped : NULL;
}
