#include "profiler/symbols/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "host/untrusted.h"

enum {
    BLOCK_BYTES = 16 << 10,
    /* Enough for the dictionary of xz -9, of which no more is touched than the output takes. */
    MAX_DECODER_BYTES = 66 << 20,
};

static void lzma_end_at_exit(lzma_stream *stream)
{
    lzma_end(stream);
}

static int block_unpack(lzma_stream *stream, int to_fd, bool *is_done)
{
    uint8_t plain[BLOCK_BYTES];
    do {
        stream->next_out = plain;
        stream->avail_out = sizeof plain;
        lzma_ret result = lzma_code(stream, LZMA_RUN);
        *is_done = result == LZMA_STREAM_END;
        if (result != LZMA_OK && !*is_done)
            return -EILSEQ;
        if (stream->total_out > MINI_DEBUG_MAX_BYTES)
            return -EFBIG;
        size_t size = sizeof plain - stream->avail_out;
        if (write(to_fd, plain, size) != (ssize_t)size)
            return -ENOSPC;
    } while (!*is_done && (stream->avail_in > 0 || stream->avail_out == 0));
    return 0;
}

static int section_unpack(int from_fd, const Elf64_Shdr *section, int to_fd)
{
    CLEANUP(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    if (lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0) != LZMA_OK)
        return -ENOMEM;
    uint8_t packed[BLOCK_BYTES];
    for (uint64_t at = 0; at < section->sh_size; at += sizeof packed) {
        stream.next_in = packed;
        stream.avail_in = MIN(sizeof packed, section->sh_size - at);
        bool is_done = false;
        int status = untrusted_read(from_fd, section->sh_offset + at, packed, stream.avail_in);
        if (status == 0)
            status = block_unpack(&stream, to_fd, &is_done);
        if (status < 0 || is_done)
            return status;
    }
    return -ENODATA;
}

int mini_debug_open(const struct elf *binary, struct elf *out)
{
    const Elf64_Shdr *section = elf_section_named(binary, ".gnu_debugdata");
    if (!section || section->sh_type == SHT_NOBITS)
        return -ENOENT;
    if (section->sh_size > MINI_DEBUG_MAX_BYTES)
        return -EFBIG;
    CLEANUP(close) int fd = memfd_create("gnu_debugdata", MFD_CLOEXEC);
    int status = fd < 0 ? last_errno() : section_unpack(binary->fd, section, fd);
    return elf_open(out, status < 0 ? status : fd_take(&fd));
}
