#include "profiler/jvm/peek.h"

#include <errno.h>
#include <string.h>

#include "base/hash.h"
#include "base/macros.h"

void peek_begin(struct peek *peek, pid_t pid)
{
    peek->pid = pid;
    peek->status = 0;
    peek->source = NULL;
    memset(peek->addresses, 0, sizeof peek->addresses);
}

void peek_begin_from(struct peek *peek, peek_source_fn *source, void *context)
{
    peek->status = 0;
    peek->source = source;
    peek->context = context;
}

static const uint8_t *block_fetch(struct peek *peek, uint64_t start)
{
    const uint8_t *block = peek->status == 0 ? peek->source(peek->context, start) : NULL;
    if (!block)
        peek->status = -EFAULT;
    return block;
}

static const uint8_t *block_at(struct peek *peek, uint64_t start)
{
    if (peek->source)
        return block_fetch(peek, start);
    size_t index = hash_mix(start) % PEEK_BLOCKS;
    if (peek->status == 0 && start == 0)
        peek->status = -EFAULT;
    if (peek->status == 0 && peek->addresses[index] != start)
        peek->status = peek->memory.read(
            peek->memory.context, peek->pid,
            &(struct memory_piece){start, peek->blocks[index], PEEK_BLOCK_BYTES}, 1);
    peek->addresses[index] = start;
    return peek->status == 0 ? peek->blocks[index] : NULL;
}

void peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % PEEK_BLOCK_BYTES;
        const uint8_t *block = block_at(peek, address + done - offset);
        if (!block) {
            memset(out, 0, size);
            return;
        }
        part = MIN(size - done, PEEK_BLOCK_BYTES - offset);
        memcpy((uint8_t *)out + done, block + offset, part);
    }
}

uint64_t peek_number(struct peek *peek, uint64_t address, size_t size)
{
    uint64_t number = 0;
    peek_bytes(peek, address, &number, MIN(size, sizeof number));
    return number;
}

void peek_text(struct peek *peek, uint64_t address, char *out, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, PEEK_BLOCK_BYTES - (address + done) % PEEK_BLOCK_BYTES);
        peek_bytes(peek, address + done, out + done, part);
        if (memchr(out + done, 0, part))
            return;
    }
    out[size - 1] = 0;
}
