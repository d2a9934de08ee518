/*
 * Growing bytes and arrays.
 *
 * A buffer starts as {0}. A failed allocation is sticky: later appends do nothing, so a writer
 * appends freely and asks buffer_status() once at the end.
 */
#pragma once

#include <errno.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/cleanup.h"
#include "base/macros.h"

struct buffer {
    char *data; /* NULL, or followed by a NUL that `size` leaves out */
    size_t size;
    size_t capacity;
    bool failed;
};

void buffer_deinit(struct buffer *buffer);
DEFINE_VALUE_CLEANUP(buffer_deinit, struct buffer)

static inline int buffer_status(const struct buffer *buffer)
{
    return buffer->failed ? -ENOMEM : 0;
}

static inline const char *buffer_text(const struct buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

/* Room for `size` more bytes, or NULL. buffer_commit() then says how many were written. */
char *buffer_reserve(struct buffer *buffer, size_t size);
void buffer_commit(struct buffer *buffer, size_t size);

void buffer_append(struct buffer *buffer, const void *bytes, size_t size);
void buffer_append_text(struct buffer *buffer, const char *text);
void buffer_printf(struct buffer *buffer, const char *format, ...) PRINTF_LIKE(2, 3);

/* The counterparts of cursor_varint() and cursor_text(). */
void buffer_put_varint(struct buffer *buffer, uint64_t number);
void buffer_put_text(struct buffer *buffer, const char *text);

/* Keeps the first `size` bytes and forgets a failure. */
void buffer_truncate(struct buffer *buffer, size_t size);

/* Drops the first `size` bytes. */
void buffer_consume(struct buffer *buffer, size_t size);

/*
 * Adds one zeroed element to a heap array and yields its address, or NULL. The capacity follows
 * from the count, so the array must have been grown by this macro alone.
 */
// NOLINTBEGIN(bugprone-sizeof-expression): the elements may be pointers
#define ARRAY_PUSH(array, count)                                                                   \
    ((__typeof__(array))array_push((void *)&(array), &(count), sizeof *(array)))
// NOLINTEND(bugprone-sizeof-expression)
void *array_push(void *array_address, size_t *count, size_t element_size);
