#include "profiler/mappings.h"

#include <stdlib.h>

#include "base/search.h"

struct mapping mapping_from(struct binaries *binaries, const struct record_map *map,
                            int64_t time_ns)
{
    struct mapping mapping = {map->start, map->end, map->offset, .mapped_ns = time_ns};
    const char *path = map->path;
    if (strcmp(path, "[vdso]") == 0) {
        mapping.offset = 0;
        /* A 32-bit process has another vDSO than ours. */
        if (map->end <= UINT64_C(1) << 32)
            path = "[vdso32]";
    }
    mapping.binary = binaries_get(binaries, path, &map->identity);
    /* The rings and /proc give different offsets for memory that has no file. */
    if (mapping.binary && mapping.binary->kind == BINARY_KIND_NAMELESS)
        mapping.offset = mapping.start;
    return mapping;
}

static struct mapping mapping_part(const struct mapping *whole, uint64_t start, uint64_t end)
{
    return (struct mapping){start,
                            end,
                            mapping_offset_of(whole, start),
                            whole->mapped_ns,
                            whole->seen_ns,
                            binary_retain(whole->binary)};
}

static void release_each(struct binaries *binaries, const struct mapping *items, size_t count)
{
    for (size_t i = 0; i < count; i++)
        binaries_release(binaries, items[i].binary);
}

void mappings_clear(struct mappings *mappings, struct binaries *binaries)
{
    release_each(binaries, mappings->items, mappings->count);
    free(mappings->items);
    *mappings = (struct mappings){0};
}

static size_t first_ending_after(const struct mappings *mappings, uint64_t address)
{
    return SEARCH_FIRST(i, mappings->count, mappings->items[i].end > address);
}

const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address)
{
    size_t index = first_ending_after(mappings, address);
    bool is_inside = index < mappings->count && mappings->items[index].start <= address;
    return is_inside ? &mappings->items[index] : NULL;
}

/* Puts `pieces`, whose references it takes, in place of the mappings from `first` up to `last`. */
static size_t mappings_splice(struct mappings *mappings, struct binaries *binaries, size_t first,
                              size_t last, const struct mapping *pieces, size_t piece_count)
{
    size_t count = mappings->count - (last - first) + piece_count;
    size_t room = MAX(count, mappings->count);
    struct mapping *all =
        count <= MAPPINGS_MAX ? reallocarray(mappings->items, room, sizeof *all) : NULL;
    if (!all) {
        /* Refusing only the new mapping would leave the old one there to give false names. */
        release_each(binaries, pieces, piece_count);
        mappings_clear(mappings, binaries);
        return count;
    }
    release_each(binaries, all + first, last - first);
    memmove(all + first + piece_count, all + last, (mappings->count - last) * sizeof *all);
    memcpy(all + first, pieces, piece_count * sizeof *all);
    *mappings = (struct mappings){all, count};
    return 0;
}

size_t mappings_put(struct mappings *mappings, struct binaries *binaries, struct mapping added)
{
    const struct mapping *old = mappings->items;
    size_t first = first_ending_after(mappings, added.start);
    size_t last = first;
    while (last < mappings->count && old[last].start < added.end)
        last++;
    struct mapping pieces[3];
    size_t count = 0;
    if (first < last && old[first].start < added.start)
        pieces[count++] = mapping_part(&old[first], old[first].start, added.start);
    pieces[count++] = added;
    if (first < last && old[last - 1].end > added.end)
        pieces[count++] = mapping_part(&old[last - 1], added.end, old[last - 1].end);
    return mappings_splice(mappings, binaries, first, last, pieces, count);
}

struct mappings mappings_copy(const struct mappings *mappings, int64_t time_ns)
{
    struct mappings copy = {mappings->count ? calloc(mappings->count, sizeof *copy.items) : NULL,
                            0};
    for (size_t i = 0; copy.items && i < mappings->count; i++) {
        const struct mapping *mapping = &mappings->items[i];
        if (mapping->mapped_ns <= time_ns)
            copy.items[copy.count++] = mapping_part(mapping, mapping->start, mapping->end);
    }
    return copy;
}
