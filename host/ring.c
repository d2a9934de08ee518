#include "host/ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"

static size_t control_bytes(void)
{
    return (size_t)sysconf(_SC_PAGESIZE);
}

int ring_map(struct ring *ring, int fd, size_t size_bytes)
{
    /* Writable, so that the kernel heeds our tail and never overwrites what we have not read. */
    void *area =
        mmap(NULL, control_bytes() + size_bytes, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (area == MAP_FAILED)
        return last_errno();
    *ring = (struct ring){
        .control = area, .data = (uint8_t *)area + control_bytes(), .size_bytes = size_bytes};
    return 0;
}

void ring_unmap(struct ring *ring)
{
    if (ring->control)
        munmap(ring->control, control_bytes() + ring->size_bytes);
    *ring = (struct ring){0};
}

static uint64_t ring_head(const struct ring *ring)
{
    /* Acquire: the records below the head are read after it. */
    return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
}

void ring_load(struct ring *ring)
{
    ring->head = ring_head(ring);
}

size_t ring_free_bytes(const struct ring *ring)
{
    return ring->size_bytes - (size_t)(ring_head(ring) - ring->control->data_tail);
}

const struct perf_event_header *ring_header(const struct ring *ring)
{
    uint64_t unread = ring->head - ring->position;
    const struct perf_event_header *record = ring_word(ring, 0);
    if (unread < sizeof *record || record->size < sizeof *record || record->size > unread)
        return NULL;
    return record;
}

const struct perf_event_header *ring_peek(const struct ring *ring, void *scratch)
{
    const struct perf_event_header *record = ring_header(ring);
    size_t first_part = ring->size_bytes - (size_t)(ring->position & (ring->size_bytes - 1));
    if (!record || record->size <= first_part)
        return record;
    memcpy(scratch, record, first_part);
    memcpy((uint8_t *)scratch + first_part, ring->data, record->size - first_part);
    return scratch;
}

void ring_advance(struct ring *ring, const struct perf_event_header *record)
{
    ring->position += record->size;
}

size_t ring_release(struct ring *ring)
{
    size_t released_bytes = (size_t)(ring->position - ring->control->data_tail);
    /* Release: our reads are over before the kernel may write there again. */
    __atomic_store_n(&ring->control->data_tail, ring->position, __ATOMIC_RELEASE);
    return released_bytes;
}
