#include "profiler/places.h"

#include "base/hash.h"

void places_init(struct places *places, struct binaries *binaries)
{
    places->binaries = binaries;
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

/* The slot of the newest place that is like `wanted`, or the empty one where it belongs. */
static uint16_t *slot_for(struct places *places, const struct place *wanted)
{
    /* Seeded with an address, so that users cannot choose offsets that collide. */
    uint64_t whose = (uintptr_t)places + (uintptr_t)wanted->location.binary +
                     (uint64_t)key_time_ns(wanted) + ((uint64_t)key_pid(wanted) << 40) +
                     wanted->kind;
    for (uint64_t probe = hash_mix(hash_mix(whose) + wanted->location.offset);; probe++) {
        uint16_t *slot = &places->slots[probe % PLACES_SLOTS];
        if (*slot == 0 || is_like(&places->items[*slot - 1], wanted))
            return slot;
    }
}

uint16_t places_add(struct places *places, const struct place *wanted)
{
    uint16_t *slot = slot_for(places, wanted);
    if (*slot == 0 || places->items[*slot - 1].is_closed) {
        places->items[places->count] = *wanted;
        binary_retain(wanted->location.binary);
        *slot = (uint16_t)++places->count;
    }
    struct place *place = &places->items[*slot - 1];
    if (place->state != PLACE_NAMED) {
        /* The process that was sampled last is likeliest to be alive. */
        place->location = wanted->location;
        place->address = wanted->address;
        place->last_ns = wanted->last_ns;
        place->is_leaf |= wanted->is_leaf;
    }
    return (uint16_t)(*slot - 1);
}

void places_note_done(struct places *places)
{
    places_for_each_new(place, places) {
        if (place->state != PLACE_NAMED && place->state != PLACE_REFUTED)
            return;
        places->done_count++;
    }
}

void places_keep(struct places *places, uint16_t *used, size_t count)
{
    uint16_t moved[PLACES_MAX];
    memset(moved, 0, places->count * sizeof *moved);
    for (size_t i = 0; i < count; i++)
        moved[used[i]] = 1;
    memset(places->slots, 0, sizeof places->slots);
    size_t kept = 0;
    for (size_t i = 0; i < places->count; i++) {
        const struct place *place = &places->items[i];
        if (!moved[i]) {
            binaries_release(places->binaries, place->location.binary);
            continue;
        }
        moved[i] = (uint16_t)kept;
        places->items[kept++] = *place;
        if (!place->is_closed)
            *slot_for(places, place) = (uint16_t)kept;
    }
    places->count = kept;
    places->done_count = 0;
    for (size_t i = 0; i < count; i++)
        used[i] = moved[used[i]];
}
