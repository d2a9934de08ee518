#include "history/tables/blob.h"

#include <endian.h>
#include <math.h>

#include "base/hash.h"

enum {
    NUMBER_IS_RAW = 1, /* whole numbers are doubled, so that no other varint is odd */
    MAX_EXPANDED_BYTES = 8 << 20,
    MAX_VARINT_BYTES = 10,
    WINDOW_LOG = 13,
};

void blob_put_number(struct buffer *out, double number)
{
    if (number >= 0 && number < 0x1p53 && number == floor(number)) {
        buffer_put_varint(out, (uint64_t)number << 1);
        return;
    }
    uint64_t bits;
    memcpy(&bits, &number, sizeof bits);
    bits = htole64(bits);
    buffer_put_varint(out, NUMBER_IS_RAW);
    buffer_append(out, &bits, sizeof bits);
}

double blob_number(struct cursor *cursor)
{
    uint64_t first = cursor_varint(cursor);
    if (first != NUMBER_IS_RAW)
        return (double)(first >> 1);
    uint64_t bits = le64toh(cursor_u64(cursor));
    double number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

void blob_put_varints(struct buffer *out, const uint64_t *numbers, size_t count)
{
    uint8_t *bytes = (uint8_t *)buffer_reserve(out, count * MAX_VARINT_BYTES);
    if (!bytes)
        return;
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t rest = numbers[i];
        for (; rest >= 0x80; rest >>= 7)
            bytes[size++] = (uint8_t)(rest | 0x80);
        bytes[size++] = (uint8_t)rest;
    }
    buffer_commit(out, size);
}

void blob_seal(struct buffer *blob)
{
    uint32_t checksum = (uint32_t)hash_bytes(blob->data, blob->size, 0);
    buffer_append(blob, &checksum, sizeof checksum);
}

struct cursor blob_unseal(struct cursor sealed)
{
    if (sealed.left < sizeof(uint32_t))
        return (struct cursor){.failed = true};
    struct cursor contents = cursor_over(sealed.next, sealed.left - sizeof(uint32_t));
    cursor_bytes(&sealed, contents.left);
    if (cursor_u32(&sealed) != (uint32_t)hash_bytes(contents.next, contents.left, 0))
        cursor_fail(&contents);
    return contents;
}

void packer_deinit(struct packer *packer)
{
    ZSTD_freeCCtx(packer->compressor);
    ZSTD_freeDCtx(packer->expander);
    *packer = (struct packer){0};
}

/* The small window keeps the context small too, and gives each column of a blob its own codes. */
static ZSTD_CCtx *compressor_create(void)
{
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        return NULL;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel, 1);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_windowLog, WINDOW_LOG);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    return compressor;
}

void blob_compress(struct packer *packer, struct buffer *blob)
{
    if (!packer->compressor)
        packer->compressor = compressor_create();
    struct buffer frame = {.failed = blob->failed || !packer->compressor};
    size_t room = ZSTD_compressBound(blob->size);
    char *bytes = buffer_reserve(&frame, room);
    size_t size =
        bytes ? ZSTD_compress2(packer->compressor, bytes, room, blob->data, blob->size) : 0;
    if (bytes && !ZSTD_isError(size))
        buffer_commit(&frame, size);
    else
        frame.failed = true;
    buffer_deinit(blob);
    *blob = frame;
}

int blob_expand(struct packer *packer, struct cursor frame, struct buffer *out)
{
    unsigned long long size = ZSTD_getFrameContentSize(frame.next, frame.left);
    if (size > MAX_EXPANDED_BYTES) /* as are the codes for a bad frame */
        return -EBADMSG;
    if (!packer->expander)
        packer->expander = ZSTD_createDCtx();
    char *bytes = buffer_reserve(out, size);
    if (!bytes || !packer->expander)
        return -ENOMEM;
    if (ZSTD_decompressDCtx(packer->expander, bytes, size, frame.next, frame.left) != size)
        return -EBADMSG;
    buffer_commit(out, size);
    return 0;
}
