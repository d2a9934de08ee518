#include "prometheus/page.h"

#include "base/gzip.h"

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

const struct buffer *page_gzipped(struct page *page)
{
    /* zlib then works in 48 KB instead of 256 KB, and lines repeat within far less. */
    struct gzip_effort effort = {Z_BEST_SPEED, .window_bits = 13, .memory_level = 5};
    if (page->gzipped.size == 0)
        gzip_append(&page->text, effort, &page->gzipped);
    return page->gzipped.size > 0 ? &page->gzipped : NULL;
}
