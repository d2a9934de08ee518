#include "profiler/places.h"

#include "base/hash.h"

void places_init(struct places *places, struct binaries *binaries)
{
    places->binaries = binaries;
    places->numbers = MAP_OF(uint16_t, PLACES_MAX);
}

void places_deinit(struct places *places)
{
    places_keep(places, NULL, 0);
}

/* Any process will do for the others, so a job's ranks share their places. */
static pid_t key_pid(const struct place *place)
{
    bool is_own = place->kind == PLACE_JIT || place->state == PLACE_DOUBTED;
    return is_own ? place->location.witness.pid : 0;
}

static int64_t key_time_ns(const struct place *place)
{
    const struct binary *binary = place->location.binary;
    return binary && binary->identity.build_id.size ? 0 : place->location.mapped_ns;
}

static bool is_like(const struct place *left, const struct place *right)
{
    return left->location.offset == right->location.offset &&
           left->location.binary == right->location.binary && left->kind == right->kind &&
           key_time_ns(left) == key_time_ns(right) && key_pid(left) == key_pid(right);
}

static bool is_open_to(const struct place *place, const struct place *wanted)
{
    return !place->is_closed && is_like(place, wanted);
}

/* Places with one hash merely take turns in the map. */
static uint64_t hash_of(const struct place *place)
{
    uint64_t whose = (uintptr_t)place->location.binary + (uint64_t)key_time_ns(place) +
                     ((uint64_t)key_pid(place) << 40) + place->kind;
    return hash_mix(whose) ^ place->location.offset;
}

static void remember(struct places *places, uint64_t hash, size_t number)
{
    uint16_t *slot = hash ? map_add(&places->numbers, hash) : NULL;
    if (slot)
        *slot = (uint16_t)number;
}

static uint16_t find_or_add(struct places *places, const struct place *wanted)
{
    uint64_t hash = hash_of(wanted);
    const uint16_t *number = map_find(&places->numbers, hash);
    if (number && is_open_to(&places->items[*number], wanted))
        return *number;
    places->items[places->count] = *wanted;
    binary_retain(wanted->location.binary);
    remember(places, hash, places->count);
    return (uint16_t)places->count++;
}

uint16_t places_add(struct places *places, const struct place *wanted, size_t height)
{
    uint16_t *number = &places->recent[height % PLACES_MAX_HEIGHT];
    if (*number >= places->count || !is_open_to(&places->items[*number], wanted))
        *number = find_or_add(places, wanted);
    struct place *place = &places->items[*number];
    if (place->state != PLACE_NAMED) {
        /* The process that was sampled last is likeliest to be alive. */
        place->location = wanted->location;
        place->address = wanted->address;
        place->last_ns = wanted->last_ns;
        place->is_leaf |= wanted->is_leaf;
    }
    return *number;
}

void places_keep(struct places *places, uint16_t *used, size_t count)
{
    uint16_t moved[PLACES_MAX];
    memset(moved, 0, places->count * sizeof *moved);
    for (size_t i = 0; i < count; i++)
        moved[used[i]] = 1;
    map_deinit(&places->numbers);
    size_t kept = 0;
    for (size_t i = 0; i < places->count; i++) {
        const struct place *place = &places->items[i];
        if (!moved[i]) {
            binaries_release(places->binaries, place->location.binary);
            continue;
        }
        if (!place->is_closed)
            remember(places, hash_of(place), kept);
        moved[i] = (uint16_t)kept;
        places->items[kept++] = *place;
    }
    places->count = kept;
    for (size_t i = 0; i < count; i++)
        used[i] = moved[used[i]];
}
