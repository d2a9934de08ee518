/*
 * Reads or writes values with the same calls, so that a format is described once. The bytes are the
 * same on every machine. What is read is finite and within bounds, or the cursor fails.
 */
#pragma once

#include "base/buffer.h"
#include "base/cursor.h"

/* It has one of the two. */
struct codec {
    struct buffer *out;
    struct cursor *in;
};

/* These write their argument or ignore it, and return the value that is now current. */
uint64_t codec_number(struct codec *codec, uint64_t number, uint64_t most);
double codec_real(struct codec *codec, double number);
float codec_float(struct codec *codec, float number);

void codec_text(struct codec *codec, char *text, size_t size);

/* Writing assigns too, so the field must be one that may be changed. */
#define CODE_UP_TO(codec, field, most)                                                             \
    ((field) = (__typeof__(field))codec_number((codec), (uint64_t)(field), (most)))
#define CODE_KEY(codec, field) CODE_UP_TO(codec, field, UINT64_MAX)
#define CODE_COUNT(codec, field) CODE_UP_TO(codec, field, UINT32_MAX)
#define CODE_TIME(codec, field) CODE_UP_TO(codec, field, UINT64_C(1) << 40)
#define CODE_FLAG(codec, field) CODE_UP_TO(codec, field, 1)
#define CODE_REAL(codec, field) ((field) = codec_real((codec), (field)))
#define CODE_FLOAT(codec, field) ((field) = codec_float((codec), (field)))
#define CODE_TEXT(codec, field) codec_text((codec), (field), sizeof(field))
