/* The code that one process has mapped. Each mapping holds a reference to its binary. */
#pragma once

#include "profiler/binaries.h"
#include "profiler/record.h"

enum {
    MAPPINGS_MAX = 8192,
};

struct mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;       /* in the file, of `start` */
    int64_t mapped_ns;     /* when it was made, or first seen */
    int64_t seen_ns;       /* when /proc last showed it, or 0 */
    struct binary *binary; /* NULL if there was no room for it */
};

static inline uint64_t mapping_offset_of(const struct mapping *mapping, uint64_t address)
{
    return address - mapping->start + mapping->offset;
}

/* With a new reference. */
struct mapping mapping_from(struct binaries *binaries, const struct record_map *map,
                            int64_t time_ns);

/* Starts as zeros. */
struct mappings {
    struct mapping *items; /* in address order, and disjoint */
    size_t count;
};

void mappings_clear(struct mappings *mappings, struct binaries *binaries);

/* Valid until the next change; or NULL. */
const struct mapping *mappings_find(const struct mappings *mappings, uint64_t address);

/*
 * Puts `added`, whose reference it takes, in place of what it overlaps. If there is no room, all
 * mappings go, and it returns how many were lost; else 0.
 */
size_t mappings_put(struct mappings *mappings, struct binaries *binaries, struct mapping added);

/* A copy of those that were there at `time_ns`. Empty if memory runs out. */
struct mappings mappings_copy(const struct mappings *mappings, int64_t time_ns);
