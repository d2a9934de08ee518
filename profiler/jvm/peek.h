/* Small reads of a JVM's memory, with a few blocks kept so that neighbours share a system call. */
#pragma once

#include "profiler/jvm/hotspot.h"

enum {
    PEEK_BLOCK_BYTES = 1024, /* divides a page, so a block is readable if any byte of it is */
    PEEK_BLOCKS = 16,
};

/* The block at `start`, which lasts until the next call; or NULL. */
typedef const uint8_t *peek_source_fn(void *context, uint64_t start);

struct peek {
    struct jvm_memory memory;
    peek_source_fn *source; /* if set, it stands in for the memory and the blocks */
    void *context;
    pid_t pid;
    int status; /* of the first read that failed since peek_begin() */
    uint64_t addresses[PEEK_BLOCKS];
    uint8_t blocks[PEEK_BLOCKS][PEEK_BLOCK_BYTES];
};

/* Forgets what was read. */
void peek_begin(struct peek *peek, pid_t pid);
void peek_begin_from(struct peek *peek, peek_source_fn *source, void *context);

/* After a failure these give zeros, so it is enough to look at `status` last. */
void peek_bytes(struct peek *peek, uint64_t address, void *out, size_t size);
uint64_t peek_number(struct peek *peek, uint64_t address, size_t size);

/* A string that does not fit is cut short. */
void peek_text(struct peek *peek, uint64_t address, char *out, size_t size);

static inline uint64_t peek_word(struct peek *peek, uint64_t address)
{
    return peek_number(peek, address, sizeof(uint64_t));
}

static inline int32_t peek_int(struct peek *peek, uint64_t address)
{
    return (int32_t)peek_number(peek, address, sizeof(int32_t));
}
