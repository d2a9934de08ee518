#include "base/map.h"

#include <stdlib.h>

#include "base/hash.h"

enum {
    LEAST_CAPACITY = 64
};

static size_t cell_words(const struct map *map)
{
    return 1 + (map->value_bytes + sizeof(uint64_t) - 1) / sizeof(uint64_t);
}

static uint64_t *cell_at(const struct map *map, size_t index)
{
    return &map->cells[index * cell_words(map)];
}

/* Where the key is, or the free cell where it would go. */
static size_t probe(const struct map *map, uint64_t key)
{
    size_t index = hash_mix(key) & (map->capacity - 1);
    while (*cell_at(map, index) != key && *cell_at(map, index) != 0)
        index = (index + 1) & (map->capacity - 1);
    return index;
}

static bool resize(struct map *map, size_t capacity)
{
    size_t cell_bytes = cell_words(map) * sizeof(uint64_t);
    struct map resized = *map;
    resized.capacity = capacity;
    resized.cells = calloc(capacity, cell_bytes);
    if (!resized.cells)
        return false;
    for (size_t i = 0; i < map->capacity; i++)
        if (*cell_at(map, i))
            memcpy(cell_at(&resized, probe(&resized, *cell_at(map, i))), cell_at(map, i),
                   cell_bytes);
    free(map->cells);
    *map = resized;
    return true;
}

static void shrink(struct map *map)
{
    size_t capacity = map->capacity;
    while (capacity > LEAST_CAPACITY && map->count < capacity / 8)
        capacity /= 2;
    if (capacity < map->capacity)
        resize(map, capacity);
}

void map_deinit(struct map *map)
{
    free(map->cells);
    *map = (struct map){.value_bytes = map->value_bytes, .max_count = map->max_count};
}

void *map_find(const struct map *map, uint64_t key)
{
    uint64_t *cell = map->count > 0 ? cell_at(map, probe(map, key)) : NULL;
    return cell && *cell ? cell + 1 : NULL;
}

void *map_add(struct map *map, uint64_t key)
{
    void *value = map_find(map, key);
    if (value || key == 0 || map->count >= map->max_count)
        return value;
    bool is_crowded = (map->count + 1) * 4 > map->capacity * 3;
    if (is_crowded && !resize(map, map->capacity ? map->capacity * 2 : LEAST_CAPACITY))
        return NULL;
    uint64_t *cell = cell_at(map, probe(map, key));
    *cell = key;
    map->count++;
    return cell + 1;
}

/* Later keys move up into the hole if it lies on their way, so that no tombstone is needed. */
static void remove_at(struct map *map, size_t hole)
{
    size_t mask = map->capacity - 1;
    size_t cell_bytes = cell_words(map) * sizeof(uint64_t);
    for (size_t next = (hole + 1) & mask; *cell_at(map, next); next = (next + 1) & mask) {
        size_t home = hash_mix(*cell_at(map, next)) & mask;
        if (((next - home) & mask) >= ((next - hole) & mask)) {
            memcpy(cell_at(map, hole), cell_at(map, next), cell_bytes);
            hole = next;
        }
    }
    memset(cell_at(map, hole), 0, cell_bytes);
    map->count--;
}

void map_remove(struct map *map, uint64_t key)
{
    if (!map_find(map, key))
        return;
    remove_at(map, probe(map, key));
    shrink(map);
}

void map_sweep(struct map *map, map_keep_fn *keep, void *context)
{
    for (size_t i = 0; i < map->capacity; i++) {
        uint64_t *cell = cell_at(map, i);
        while (*cell && !keep(*cell, cell + 1, context))
            remove_at(map, i);
    }
    shrink(map);
}
