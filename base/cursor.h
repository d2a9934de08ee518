/*
 * The one way to read foreign bytes. A read past the end yields zeros and marks the cursor failed
 * for good, so a parser reads a whole record and checks `failed` once. Integers are in host order.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct cursor {
    const uint8_t *next;
    size_t left;
    bool failed;
};

static inline struct cursor cursor_over(const void *bytes, size_t size)
{
    return (struct cursor){.next = bytes, .left = size};
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->failed = true;
    cursor->left = 0;
}

/* Steps over `size` bytes and returns where they start, or NULL. */
static inline const void *cursor_bytes(struct cursor *cursor, size_t size)
{
    if (cursor->failed || size > cursor->left) {
        cursor_fail(cursor);
        return NULL;
    }
    const void *bytes = cursor->next;
    cursor->next += size;
    cursor->left -= size;
    return bytes;
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    const void *bytes = cursor_bytes(cursor, size);
    if (bytes)
        memcpy(out, bytes, size);
    else
        memset(out, 0, size);
}

#define DEFINE_CURSOR_INTEGER(bits)                                                                \
    static inline uint##bits##_t cursor_u##bits(struct cursor *cursor)                             \
    {                                                                                              \
        uint##bits##_t number;                                                                     \
        cursor_copy(cursor, &number, sizeof number);                                               \
        return number;                                                                             \
    }
DEFINE_CURSOR_INTEGER(8)
DEFINE_CURSOR_INTEGER(16)
DEFINE_CURSOR_INTEGER(32)
DEFINE_CURSOR_INTEGER(64)

/* An unsigned LEB128 number. */
static inline uint64_t cursor_varint(struct cursor *cursor)
{
    uint64_t number = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        uint8_t byte = cursor_u8(cursor);
        number |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return cursor->failed ? 0 : number;
    }
    cursor_fail(cursor);
    return 0;
}

/* A varint that fails the cursor unless it is below `limit`. */
static inline uint64_t cursor_varint_below(struct cursor *cursor, uint64_t limit)
{
    uint64_t number = cursor_varint(cursor);
    if (number >= limit)
        cursor_fail(cursor);
    return cursor->failed ? 0 : number;
}

/* A NUL-terminated string inside the bytes, or "". */
static inline const char *cursor_text(struct cursor *cursor)
{
    const uint8_t *end = cursor->next ? memchr(cursor->next, '\0', cursor->left) : NULL;
    if (!end) {
        cursor_fail(cursor);
        return "";
    }
    return cursor_bytes(cursor, (size_t)(end - cursor->next) + 1);
}
