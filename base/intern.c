#include "base/intern.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

void intern_init(struct intern *set, uint32_t max_count, uint32_t max_key_bytes)
{
    *set = (struct intern){.max_count = max_count, .max_key_bytes = max_key_bytes};
}

void intern_deinit(struct intern *set)
{
    buffer_deinit(&set->keys);
    buffer_deinit(&set->ends);
    free(set->slots);
    intern_init(set, set->max_count, set->max_key_bytes);
}

static uint32_t key_start(const struct intern *set, uint32_t number)
{
    return number ? ((const uint32_t *)set->ends.data)[number - 1] : 0;
}

static size_t key_size(const struct intern *set, uint32_t number)
{
    return key_start(set, number + 1) - key_start(set, number);
}

const void *intern_key(const struct intern *set, uint32_t number)
{
    return set->keys.data + key_start(set, number);
}

/* The slot that holds the key, or the empty one where it belongs. */
static uint32_t *slot_for(const struct intern *set, const void *key, size_t size)
{
    /* The table's address is random, so users cannot choose names that collide. */
    for (uint64_t probe = hash_bytes(key, size, (uintptr_t)set->slots);; probe++) {
        uint32_t *slot = &set->slots[probe & (set->slot_count - 1)];
        if (*slot == 0 || (key_size(set, *slot - 1) == size &&
                           memcmp(intern_key(set, *slot - 1), key, size) == 0))
            return slot;
    }
}

static int slots_grow(struct intern *set)
{
    uint32_t slot_count = set->slot_count ? set->slot_count * 2 : 16;
    uint32_t *slots = calloc(slot_count, sizeof *slots);
    if (!slots)
        return -ENOMEM;
    free(set->slots);
    set->slots = slots;
    set->slot_count = slot_count;
    for (uint32_t number = 0; number < set->count; number++)
        *slot_for(set, intern_key(set, number), key_size(set, number)) = number + 1;
    return 0;
}

int intern_find(const struct intern *set, const void *key, size_t size)
{
    uint32_t slot = set->slots ? *slot_for(set, key, size) : 0;
    return slot ? (int)slot - 1 : -ENOENT;
}

int intern_add(struct intern *set, const void *key, size_t size)
{
    int number = intern_find(set, key, size);
    if (number >= 0)
        return number;
    if (set->count >= set->max_count || size > set->max_key_bytes - set->keys.size)
        return -ENOSPC;
    if (set->count >= set->slot_count / 2 && slots_grow(set) < 0)
        return -ENOMEM;

    uint32_t end = (uint32_t)(set->keys.size + size);
    if (!buffer_reserve(&set->keys, size) || !buffer_reserve(&set->ends, sizeof end)) {
        set->keys.failed = set->ends.failed = false;
        return -ENOMEM;
    }
    buffer_append(&set->keys, key, size);
    buffer_append(&set->ends, &end, sizeof end);
    *slot_for(set, key, size) = set->count + 1;
    return (int)set->count++;
}
