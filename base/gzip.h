/* gzip, in memory. It is inline so that only the folders that use it need zlib. */
#pragma once

#include <errno.h>
#include <zlib.h>

#include "base/buffer.h"

/* As zlib's deflateInit2() has them. */
struct gzip_effort {
    int level;
    int window_bits;
    int memory_level;
};

/* Appends a whole file, or nothing. */
static inline int gzip_append(const struct buffer *plain, struct gzip_effort effort,
                              struct buffer *out)
{
    const int as_gzip = 16;
    z_stream stream = {.next_in = (Bytef *)plain->data, .avail_in = (uInt)plain->size};
    if (deflateInit2(&stream, effort.level, Z_DEFLATED, effort.window_bits + as_gzip,
                     effort.memory_level, Z_DEFAULT_STRATEGY) != Z_OK)
        return -ENOMEM;
    stream.avail_out = (uInt)deflateBound(&stream, plain->size);
    stream.next_out = (Bytef *)buffer_reserve(out, stream.avail_out);
    bool is_whole = stream.next_out && deflate(&stream, Z_FINISH) == Z_STREAM_END;
    if (is_whole)
        buffer_commit(out, stream.total_out);
    deflateEnd(&stream);
    return is_whole ? 0 : -ENOMEM;
}
