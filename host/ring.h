/*
 * The reading end of one perf event's ring. Records are read in place, up to the head that was last
 * loaded, and the kernel gets their room back only on release. One thread at a time.
 */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    RING_MAX_RECORD_BYTES = 1 << 16
};

struct ring {
    struct perf_event_mmap_page *control; /* NULL while it is not mapped */
    const uint8_t *data;
    size_t size_bytes; /* a power of two */
    uint64_t position;
    uint64_t head;
};

/* `size_bytes` is a power of two and a page at least. -EPERM past the locked-memory limit. */
int ring_map(struct ring *ring, int fd, size_t size_bytes);
void ring_unmap(struct ring *ring);

/* Takes in what the kernel has written so far. */
void ring_load(struct ring *ring);

/* The room that the kernel has left to write in, as of now. */
size_t ring_free_bytes(const struct ring *ring);

/* The word this far past the next record's start. Records are aligned, so a word never wraps. */
static inline const void *ring_word(const struct ring *ring, size_t ahead_bytes)
{
    return ring->data + ((ring->position + ahead_bytes) & (ring->size_bytes - 1) & ~(size_t)7);
}

/* The next record's header alone, or NULL. */
const struct perf_event_header *ring_header(const struct ring *ring);

/*
 * The next record, or NULL. One that wraps round the end is put together in `scratch`, which has
 * RING_MAX_RECORD_BYTES and is aligned to 8.
 */
const struct perf_event_header *ring_peek(const struct ring *ring, void *scratch);
void ring_advance(struct ring *ring, const struct perf_event_header *record);

/* Has the cache fetch bytes that lie this far past the next record's start. Rings are cold. */
static inline void ring_prefetch(const struct ring *ring, size_t ahead_bytes, size_t size_bytes)
{
    for (size_t at = ahead_bytes; at < ahead_bytes + size_bytes; at += 64)
        __builtin_prefetch(ring_word(ring, at));
}

/* Returns how many bytes that gave back to the kernel. */
size_t ring_release(struct ring *ring);
