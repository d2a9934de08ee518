/* Non-cryptographic hashes. Published names and send offsets use them, so they must not change. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* Spreads every input bit over the result (the SplitMix64 finaliser). */
static inline uint64_t hash_mix(uint64_t number)
{
    number = (number ^ (number >> 30)) * 0xbf58476d1ce4e5b9;
    number = (number ^ (number >> 27)) * 0x94d049bb133111eb;
    return number ^ (number >> 31);
}

static inline uint64_t hash_bytes(const void *bytes, size_t size, uint64_t seed)
{
    const uint8_t *next = bytes;
    uint64_t hash = hash_mix(seed + size + 1);
    for (; size >= 8; size -= 8, next += 8) {
        uint64_t word;
        memcpy(&word, next, 8);
        hash = hash_mix(hash ^ word);
    }
    uint64_t tail = 0;
    for (size_t i = 0; i < size; i++)
        tail |= (uint64_t)next[i] << (8 * i);
    return hash_mix(hash ^ tail);
}

static inline uint64_t hash_text(const char *text)
{
    return hash_bytes(text, strlen(text), 0);
}
