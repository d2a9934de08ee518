/* The bytes of stored blobs: numbers, a checksum and compression. One thread at a time. */
#pragma once

#include <zstd.h>

#include "base/buffer.h"
#include "base/cursor.h"

/* A small whole number takes a byte or a few, and any other nine. */
void blob_put_number(struct buffer *out, double number);
double blob_number(struct cursor *cursor);

/* As buffer_put_varint() of each, and several times as fast. */
void blob_put_varints(struct buffer *out, const uint64_t *numbers, size_t count);

/* Appends a checksum of all that `blob` holds. */
void blob_seal(struct buffer *blob);

/* What was sealed, or a failed cursor. */
struct cursor blob_unseal(struct cursor sealed);

static inline bool blob_was_read_whole(const struct cursor *cursor)
{
    return !cursor->failed && cursor->left == 0;
}

/* Starts as {0}. */
struct packer {
    ZSTD_CCtx *compressor;
    ZSTD_DCtx *expander;
};

void packer_deinit(struct packer *packer);

/* Replaces the bytes of `blob` with a zstd frame of them. A failure sticks to `blob`. */
void blob_compress(struct packer *packer, struct buffer *blob);

/* Fills the empty `out`. Returns 0, -EBADMSG or -ENOMEM. */
int blob_expand(struct packer *packer, struct cursor frame, struct buffer *out);
