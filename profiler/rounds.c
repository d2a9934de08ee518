/* Naming the batch's places, with one visit to each file or perf map that is needed. */
#include "host/clock.h"
#include "profiler/builds.h"
#include "profiler/state.h"

enum {
    /* A large file is read out of turn only for this share of a window's samples. */
    WORTH_READING_PCT = 2,
};

#define LAST_LOOK_PATIENCE_NS (50 * NS_PER_MS)

struct round {
    struct engine *engine;
    enum haste haste;
    int64_t started_ns;
    int64_t deadline_ns;
};

static bool is_pending(const struct place *place, enum place_kind kind)
{
    return place->state == PLACE_PENDING && place->kind == kind;
}

static void place_name(struct engine *engine, struct place *place, struct frame frame)
{
    place->frame = profile_frame(engine->batch.profile, frame, place->is_leaf);
    place->state = PLACE_NAMED;
    place->is_closed |= place->kind != PLACE_FILE || place->frame < 0;
}

static bool is_still_mapped(struct engine *engine, const struct place *place)
{
    const struct location *location = &place->location;
    const struct mapping *mapping =
        processes_find_seen(engine->processes, location->witness.pid, location->witness.tid,
                            place->address, place->last_ns);
    return mapping && mapping->binary == location->binary &&
           mapping_offset_of(mapping, place->address) == location->offset;
}

static void resolve_doubt(const struct round *round, struct place *place)
{
    bool holds = clock_monotonic_ns() < round->deadline_ns && is_still_mapped(round->engine, place);
    place->state = holds ? PLACE_PENDING : PLACE_REFUTED;
    place->is_closed = true;
    if (place->kind == PLACE_JIT)
        return;
    /* It may have been mapped again since the record, from an inode with new contents. */
    place->location.mapped_ns = place->first_ns;
    place->location.remapped_ns = place->last_ns;
}

void round_name_kernel(struct engine *engine)
{
    places_for_each_new(place, &engine->batch.places) {
        if (!is_pending(place, PLACE_KERNEL))
            continue;
        uint64_t address = place->location.offset;
        struct frame frame = kernel_names_find(engine->kernel, address, place->last_ns);
        /* A module must have been there for the first sample too. */
        if (strcmp(frame.binary, BINARY_KERNEL) != 0)
            frame = kernel_names_find(engine->kernel, address, place->first_ns);
        place_name(engine, place, frame);
    }
}

/* Pending places of one kind, in an order that puts those together that need the same visit. */
struct queue {
    struct place **places;
    size_t count;
};

static void queue_deinit_at_exit(struct queue *queue)
{
    free(queue->places);
}

static void queue_push(struct queue *queue, struct place *place)
{
    struct place **slot = ARRAY_PUSH(queue->places, queue->count);
    if (slot)
        *slot = place;
}

static uintptr_t visit_of(const struct place *place)
{
    const struct location *location = &place->location;
    return place->kind == PLACE_JIT ? (uintptr_t)location->witness.pid
                                    : (uintptr_t)location->binary;
}

static int compare_queued(const void *left_slot, const void *right_slot)
{
    const struct place *left = *(struct place *const *)left_slot;
    const struct place *right = *(struct place *const *)right_slot;
    if (visit_of(left) != visit_of(right))
        return visit_of(left) < visit_of(right) ? -1 : 1;
    return (left->location.offset > right->location.offset) -
           (left->location.offset < right->location.offset);
}

static void queue_visit(const struct round *round, struct queue queue,
                        void (*visit)(const struct round *, struct queue))
{
    if (queue.count > 1)
        qsort(queue.places, queue.count, sizeof(struct place *), compare_queued);
    for (size_t first = 0, next = 0; first < queue.count; first = next) {
        while (next < queue.count && visit_of(queue.places[next]) == visit_of(queue.places[first]))
            next++;
        visit(round, (struct queue){queue.places + first, next - first});
    }
}

struct jit_delivery {
    struct engine *engine;
    struct place **places;
};

static void take_jit_name(size_t index, const char *name, void *context)
{
    const struct jit_delivery *delivery = context;
    place_name(delivery->engine, delivery->places[index], (struct frame){name, BINARY_JIT});
}

static void visit_perf_map(const struct round *round, struct queue group)
{
    CLEANUP(free) struct jit_point *points = calloc(group.count, sizeof *points);
    if (!points)
        return;
    for (size_t i = 0; i < group.count; i++) {
        const struct place *place = group.places[i];
        points[i] = (struct jit_point){place->location.witness.pid, place->location.witness.tid,
                                       place->first_ns, place->address, place->location.mapped_ns};
    }
    jit_names_find(round->engine->jit, points, group.count, round->deadline_ns, take_jit_name,
                   &(struct jit_delivery){round->engine, group.places});
}

static bool is_jit_of(const struct place *place, pid_t pid)
{
    return place->kind == PLACE_JIT && (pid == 0 || place->location.witness.pid == pid);
}

static void name_jit(const struct round *round, pid_t pid)
{
    CLEANUP(queue_deinit) struct queue queue = {0};
    places_for_each_new(place, &round->engine->batch.places) {
        if (is_jit_of(place, pid) && place->state == PLACE_DOUBTED)
            resolve_doubt(round, place);
        if (is_jit_of(place, pid) && place->state == PLACE_PENDING)
            queue_push(&queue, place);
    }
    queue_visit(round, queue, visit_perf_map);
    places_for_each_new(place, &round->engine->batch.places) {
        if (is_jit_of(place, pid) && place->state == PLACE_PENDING)
            place_name(round->engine, place,
                       (struct frame){FRAME_UNKNOWN, place->location.binary->name});
    }
    if (pid == 0)
        map_deinit(&round->engine->jit_pids);
    else
        map_remove(&round->engine->jit_pids, (uint64_t)pid);
}

void round_end_jit(struct engine *engine, pid_t pid, bool has_exited)
{
    /* After anything but an exit the perf map may be another program's, and is not read. */
    int64_t deadline_ns = has_exited ? clock_monotonic_ns() + LAST_LOOK_PATIENCE_NS : 0;
    if (pid == 0 || map_find(&engine->jit_pids, (uint64_t)pid))
        name_jit(&(struct round){.engine = engine, .deadline_ns = deadline_ns}, pid);
    if (pid > 0)
        jit_names_forget(engine->jit, pid);
}

/* False if the place has no build id, or the profile has no room for so many offsets. */
static bool keep_unnamed(const struct round *round, struct place *place)
{
    if (binary_is_known_by_inode(place->location.binary))
        build_learn(&round->engine->readers, &place->location, round->started_ns,
                    round->deadline_ns);
    struct unnamed unnamed;
    if (!build_locate(&place->location, &unnamed))
        return false;
    struct unnamed_text function = unnamed_format(&unnamed);
    place->frame =
        profile_frame(round->engine->batch.profile,
                      (struct frame){function.text, place->location.binary->name}, false);
    place->state = PLACE_NAMED;
    return place->frame >= 0;
}

static void name_from_file(const struct round *round, struct place *place)
{
    const char *name = location_name(&place->location);
    place->is_closed |= !name && !location_is_known(&place->location);
    if (name || !round->engine->keeps_unnamed || !keep_unnamed(round, place))
        place_name(round->engine, place,
                   (struct frame){name ? name : FRAME_UNKNOWN, place->location.binary->name});
}

static bool is_worth_reading(const struct batch *batch, const struct binary *binary)
{
    uint64_t total = profile_total(batch->profile).samples + batch->count;
    return binary->file_symbol_count < LARGE_FILE_SYMBOLS ||
           batch_count_needing(batch, binary) * 100 >= total * WORTH_READING_PCT;
}

static bool should_read(const struct round *round, const struct binary *binary)
{
    int64_t now_ns = clock_monotonic_ns();
    if (now_ns >= round->deadline_ns)
        return false;
    return !naming_should_wait(binary, now_ns) ||
           (round->haste == HASTE_PEEK && naming_is_cheap(binary, now_ns)) ||
           (round->haste >= HASTE_CROWDED && is_worth_reading(&round->engine->batch, binary));
}

static void file_learn(const struct round *round, struct queue group)
{
    CLEANUP(free)
    const struct location **locations = calloc(group.count, sizeof(struct location *));
    if (!locations)
        return;
    for (size_t i = 0; i < group.count; i++)
        locations[i] = &group.places[i]->location;
    naming_learn(&round->engine->readers, locations, group.count, round->deadline_ns);
}

static void visit_file(const struct round *round, struct queue group)
{
    struct binary *binary = group.places[0]->location.binary;
    if (!should_read(round, binary))
        return;
    /* What a reading in its turn does not find, a later one is unlikely to. */
    bool is_due = !naming_should_wait(binary, clock_monotonic_ns());
    file_learn(round, group);
    is_due &= clock_monotonic_ns() < round->deadline_ns; /* else it had no fair turn */
    for (size_t i = 0; i < group.count; i++)
        if (is_due || location_is_known(&group.places[i]->location))
            name_from_file(round, group.places[i]);
    /* Only now, as this can take away the names that have just been read. */
    binaries_account(&round->engine->binaries, binary);
}

static void name_files(const struct round *round)
{
    struct engine *engine = round->engine;
    CLEANUP(queue_deinit) struct queue queue = {0};
    places_for_each_new(place, &engine->batch.places) {
        if (!is_pending(place, PLACE_FILE))
            continue;
        if (location_is_known(&place->location)) {
            name_from_file(round, place);
            binaries_account(&engine->binaries, place->location.binary);
        } else if (round->haste != HASTE_NONE ||
                   !naming_should_wait(place->location.binary, round->started_ns)) {
            queue_push(&queue, place);
        }
    }
    queue_visit(round, queue, visit_file);
    places_for_each_new(place, &engine->batch.places) {
        if (round->haste == HASTE_FINAL && is_pending(place, PLACE_FILE))
            name_from_file(round, place);
    }
}

static void visit_program(const struct round *round, struct place *place)
{
    build_learn(&round->engine->readers, &place->location, round->started_ns, round->deadline_ns);
    place->frame = -1;
    place->state = PLACE_NAMED;
    place->is_closed = true;
}

void round_run(struct engine *engine, enum haste haste, int64_t deadline_ns)
{
    struct round round = {engine, haste, clock_monotonic_ns(), deadline_ns};
    places_for_each_new(place, &engine->batch.places) {
        if (place->state == PLACE_DOUBTED)
            resolve_doubt(&round, place);
    }
    round_name_kernel(engine);
    name_files(&round);
    name_jit(&round, 0);
    places_for_each_new(place, &engine->batch.places) {
        if (is_pending(place, PLACE_PROGRAM))
            visit_program(&round, place);
    }
    places_note_done(&engine->batch.places);
}
