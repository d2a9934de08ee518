#include "profiler/jvm/memo.h"

#include <stdlib.h>
#include <string.h>

enum {
    WAYS = 4,
};

bool memo_init(struct memo *memo, size_t count, size_t value_bytes)
{
    *memo = (struct memo){
        value_bytes, count, 0, 0, calloc(count, sizeof(uint64_t)), calloc(count, value_bytes)};
    return memo->keys && memo->values;
}

void memo_deinit(struct memo *memo)
{
    free(memo->keys);
    free(memo->values);
}

void memo_clear(struct memo *memo)
{
    for (size_t i = 0; i < memo->count; i++)
        memo->dropped += memo->keys[i] != 0;
    memset(memo->keys, 0, memo->count * sizeof *memo->keys);
}

static size_t set_of(const struct memo *memo, uint64_t key)
{
    return key & (memo->count - WAYS);
}

void *memo_find(const struct memo *memo, uint64_t key)
{
    for (size_t i = set_of(memo, key), end = i + WAYS; i < end; i++)
        if (memo->keys[i] == (key | 1))
            return memo->values + i * memo->value_bytes;
    return NULL;
}

void *memo_add(struct memo *memo, uint64_t key)
{
    size_t first = set_of(memo, key);
    size_t chosen = first + memo->turn % WAYS;
    for (size_t i = first; i < first + WAYS; i++) {
        if (memo->keys[i] == (key | 1))
            return memo->values + i * memo->value_bytes;
        if (!memo->keys[i])
            chosen = i;
    }
    memo->turn++;
    memo->dropped += memo->keys[chosen] != 0;
    memo->keys[chosen] = key | 1;
    return memset(memo->values + chosen * memo->value_bytes, 0, memo->value_bytes);
}
