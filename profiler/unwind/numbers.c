#include "profiler/unwind/numbers.h"

uint64_t number_read_signed(struct cursor *cursor)
{
    size_t before = cursor->left;
    uint64_t number = cursor_varint(cursor);
    size_t bits = 7 * (before - cursor->left);
    if (cursor->failed || bits >= 64 || !(number >> (bits - 1)))
        return number;
    return number | UINT64_MAX << bits;
}

uint64_t number_read(struct cursor *cursor, uint8_t format)
{
    switch (format) {
    case FORMAT_POINTER:
    case FORMAT_U64:
    case FORMAT_S64:
        return cursor_u64(cursor);
    case FORMAT_VARINT:
        return cursor_varint(cursor);
    case FORMAT_U16:
        return cursor_u16(cursor);
    case FORMAT_U32:
        return cursor_u32(cursor);
    case FORMAT_SIGNED_VARINT:
        return number_read_signed(cursor);
    case FORMAT_S16:
        return (uint64_t)(int16_t)cursor_u16(cursor);
    case FORMAT_S32:
        return (uint64_t)(int32_t)cursor_u32(cursor);
    default:
        cursor_fail(cursor);
        return 0;
    }
}

uint64_t number_read_address(struct loaded_bytes *bytes, uint8_t encoding)
{
    uint64_t itself = loaded_address(bytes);
    uint64_t number = number_read(&bytes->cursor, encoding & FORMAT_MASK);
    int base = encoding & ~FORMAT_MASK;
    if (base != 0 && base != BASE_ITSELF)
        cursor_fail(&bytes->cursor);
    return base == BASE_ITSELF ? itself + number : number;
}
