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

static size_t key_size(const struct intern *set, uint32_t number)
{
    return intern_offset(set, number + 1) - intern_offset(set, number);
}

struct search {
    uint32_t *slot; /* the one that holds the key, or the empty one where it belongs */
    uint32_t mark;  /* of its hash, the bits that no number reaches */
};

static uint32_t number_in(const struct intern *set, uint32_t slot)
{
    return (slot & (set->slot_count - 1)) - 1;
}

/* The mark spares a look at other keys, each of which would miss the cache. */
static struct search search_for(const struct intern *set, const void *key, size_t size)
{
    /* The table's address is random, so users cannot choose names that collide. */
    uint64_t hash = hash_bytes(key, size, (uintptr_t)set->slots);
    uint32_t mask = set->slot_count - 1;
    uint32_t mark = (uint32_t)(hash >> 32) & ~mask;
    for (;; hash++) {
        uint32_t *slot = &set->slots[hash & mask];
        uint32_t number = number_in(set, *slot);
        if (*slot == 0 || ((*slot & ~mask) == mark && key_size(set, number) == size &&
                           memcmp(intern_key(set, number), key, size) == 0))
            return (struct search){slot, mark};
    }
}

static void slot_fill(struct intern *set, uint32_t number)
{
    struct search search = search_for(set, intern_key(set, number), key_size(set, number));
    *search.slot = search.mark | (number + 1);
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
        slot_fill(set, number);
    return 0;
}

int intern_find(const struct intern *set, const void *key, size_t size)
{
    uint32_t slot = set->slots ? *search_for(set, key, size).slot : 0;
    return slot ? (int)number_in(set, slot) : -ENOENT;
}

/* For a key that is about to be appended. The first of another size makes all ends explicit. */
static bool end_note(struct intern *set, size_t size)
{
    if (set->count == 0)
        set->even_bytes = (uint32_t)size;
    if (set->ends.size == 0 && size == set->even_bytes)
        return true;
    size_t noted = set->ends.size / sizeof(uint32_t);
    if (!buffer_reserve(&set->ends, (set->count + 1 - noted) * sizeof(uint32_t)))
        return false;
    for (; noted <= set->count; noted++) {
        uint32_t end =
            (uint32_t)(noted < set->count ? (noted + 1) * set->even_bytes : set->keys.size + size);
        buffer_append(&set->ends, &end, sizeof end);
    }
    return true;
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
    if (!buffer_reserve(&set->keys, size) || !end_note(set, size)) {
        set->keys.failed = set->ends.failed = false;
        return -ENOMEM;
    }
    buffer_append(&set->keys, key, size);
    slot_fill(set, set->count);
    return (int)set->count++;
}
