/* A cache of a fixed size, from keys that are hashes to values of one size. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct memo {
    size_t value_bytes;
    size_t count; /* a power of two */
    size_t turn;
    uint64_t dropped; /* entries that have made room for others, or been cleared */
    uint64_t *keys;
    uint8_t *values;
};

bool memo_init(struct memo *memo, size_t count, size_t value_bytes);
void memo_deinit(struct memo *memo);
void memo_clear(struct memo *memo);

/* Pointers last until the next memo_add(). */
void *memo_find(const struct memo *memo, uint64_t key);

/* The key's value, which is zeros if it is new. It may take the place of another. */
void *memo_add(struct memo *memo, uint64_t key);
