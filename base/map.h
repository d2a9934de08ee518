/*
 * A capped hash table from numbers to values of one size. It shrinks again as keys go, so a burst
 * leaves nothing behind. Pointers to values last until the next change. One thread at a time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Starts as MAP_OF(). The key 0 is never there. */
struct map {
    size_t value_bytes;
    size_t max_count;
    size_t count;
    size_t capacity; /* 0 or a power of two */
    uint64_t *cells; /* each is a key and its value */
};

#define MAP_OF(type, most) ((struct map){.value_bytes = sizeof(type), .max_count = (most)})

void map_deinit(struct map *map);

void *map_find(const struct map *map, uint64_t key);

/* The key's value, which is zeros if it is new. NULL at the cap, or without memory. */
void *map_add(struct map *map, uint64_t key);

void map_remove(struct map *map, uint64_t key);

/* It may change the value but not the map, and may see a value that it keeps twice. */
typedef bool map_keep_fn(uint64_t key, void *value, void *context);

/* Visits every value, and removes those that `keep` does not. */
void map_sweep(struct map *map, map_keep_fn *keep, void *context);
