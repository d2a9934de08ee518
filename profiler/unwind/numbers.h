/* DWARF's ways to write a number, read through a cursor. */
#pragma once

#include "base/cursor.h"

/* The low half of an encoding is a format, and the high half says what the number is added to. */
enum {
    FORMAT_POINTER = 0x00,
    FORMAT_VARINT = 0x01,
    FORMAT_U16 = 0x02,
    FORMAT_U32 = 0x03,
    FORMAT_U64 = 0x04,
    FORMAT_SIGNED_VARINT = 0x09,
    FORMAT_S16 = 0x0a,
    FORMAT_S32 = 0x0b,
    FORMAT_S64 = 0x0c,
    FORMAT_MASK = 0x0f,
    BASE_ITSELF = 0x10,
    BASE_HEADER = 0x30,
};

/* Bytes that know where they are loaded, since an address can be given relative to itself. */
struct loaded_bytes {
    struct cursor cursor;
    uint64_t end_address;
};

static inline uint64_t loaded_address(const struct loaded_bytes *bytes)
{
    return bytes->end_address - bytes->cursor.left;
}

/* Signed numbers come in two's complement, so that arithmetic on foreign ones cannot overflow. */
uint64_t number_read_signed(struct cursor *cursor);
uint64_t number_read(struct cursor *cursor, uint8_t format);

/* Fails the cursor unless the address is absolute or relative to itself. */
uint64_t number_read_address(struct loaded_bytes *bytes, uint8_t encoding);
