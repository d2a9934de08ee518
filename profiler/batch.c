#include "profiler/batch.h"

#include "base/hash.h"
#include "profiler/builds.h"
#include "profiler/cut_off.h"
#include "profiler/jvm/jvms.h"

bool batch_has_room(const struct batch *batch)
{
    return batch->count < BATCH_MAX_SAMPLES &&
           batch->number_count + SAMPLE_MAX_PLACES <= BATCH_MAX_NUMBERS &&
           batch->places.count + SAMPLE_MAX_PLACES <= PLACES_MAX;
}

bool batch_has_many_samples(const struct batch *batch)
{
    return batch->count > BATCH_MAX_SAMPLES / 2 || batch->number_count > BATCH_MAX_NUMBERS / 2;
}

bool batch_is_half_full(const struct batch *batch)
{
    return batch_has_many_samples(batch) || batch->places.count > PLACES_MAX / 2;
}

struct waiting_sample *batch_begin(struct batch *batch, const struct record *sample)
{
    batch->samples[batch->count] =
        (struct waiting_sample){.origin = {sample->time_ns, sample->sample.cgroup_id, sample->pid},
                                .weight = sample->sample.weight,
                                .run = RUN_UNATTRIBUTED,
                                .first = (uint32_t)batch->number_count};
    return &batch->samples[batch->count++];
}

struct place *batch_push(struct batch *batch, const struct place *wanted)
{
    uint16_t number = places_add(&batch->places, wanted);
    batch->numbers[batch->number_count++] = number;
    return &batch->places.items[number];
}

static bool needs_run(const struct waiting_sample *sample, int64_t until_ns)
{
    return !sample->is_run_settled && sample->origin.time_ns <= until_ns;
}

void batch_attribute(struct batch *batch, int64_t until_ns, int64_t final_ns)
{
    size_t count = 0;
    for (size_t i = 0; batch->ask && i < batch->count; i++)
        if (needs_run(&batch->samples[i], until_ns))
            batch->origins[count++] = batch->samples[i].origin;
    if (count == 0)
        return;
    batch->ask(batch->origins, count, batch->runs, batch->ask_context);
    const uint64_t *run = batch->runs;
    for (size_t i = 0; i < batch->count; i++) {
        struct waiting_sample *sample = &batch->samples[i];
        if (!needs_run(sample, until_ns))
            continue;
        sample->run = *run++;
        /* The agent may not know a process yet that has just begun. */
        sample->is_run_settled =
            sample->run != RUN_UNATTRIBUTED || sample->origin.time_ns <= final_ns;
    }
}

static const struct place *place_of(const struct batch *batch, const struct waiting_sample *sample,
                                    size_t index)
{
    return &batch->places.items[batch->numbers[sample->first + index]];
}

/* For a name in `binary`, or in any if that is NULL. */
static bool is_waiting(const struct batch *batch, const struct waiting_sample *sample,
                       const struct binary *binary)
{
    for (size_t i = 0; i < sample->depth; i++) {
        const struct place *place = place_of(batch, sample, i);
        if (place->state == PLACE_PENDING && (!binary || place->location.binary == binary))
            return true;
    }
    return false;
}

size_t batch_count_needing(const struct batch *batch, const struct binary *binary)
{
    size_t count = 0;
    for (size_t i = 0; i < batch->count; i++)
        count += is_waiting(batch, &batch->samples[i], binary);
    return count;
}

static int frame_in(const struct batch *batch, const struct place *place, struct profile *into)
{
    if (place->state == PLACE_NAMED && (into == batch->profile || place->frame < 0))
        return place->frame;
    struct frame frame = {FRAME_UNKNOWN, BINARY_UNKNOWN};
    if (place->state == PLACE_NAMED)
        frame = profile_frame_at(batch->profile, place->frame);
    else if (place->state == PLACE_PENDING)
        frame.binary = place->location.binary->name;
    return profile_frame(into, frame, place->is_leaf);
}

static bool is_unnamed_in_jvm(const struct batch *batch, const struct place *place)
{
    if (place->kind != PLACE_FILE || strcmp(place->location.binary->name, JVM_LIBRARY) != 0)
        return false;
    return place->state == PLACE_NAMED && place->frame >= 0 &&
           strcmp(profile_frame_at(batch->profile, place->frame).function, FRAME_UNKNOWN) == 0;
}

/* Many CPUs' samples come mixed, so each step down the profile's tree would miss the cache. */
static int stack_find(struct batch *batch, const int *frames, size_t count, struct profile *into)
{
    if (into != batch->profile || profile_total(into).samples < BATCH_CROWD_SAMPLES)
        return profile_stack_of(into, frames, count);
    /* Seeded with an address, so that users cannot choose stacks that collide. */
    uint64_t hash = (uintptr_t)into;
    for (size_t i = 0; i < count; i++)
        hash = hash_mix(hash + (uint32_t)frames[i]);
    int *known = map_add(&batch->stacks, hash);
    int stack = known && *known ? *known : profile_stack_of(into, frames, count);
    if (known)
        *known = stack;
    return stack;
}

static int stack_in(struct batch *batch, const struct waiting_sample *sample, struct profile *into)
{
    int frames[SAMPLE_MAX_PLACES + 1];
    size_t count = 0;
    const char *cut_off = sample->cut_off;
    while (count < sample->depth) {
        const struct place *place = place_of(batch, sample, count);
        /* Of a JVM without symbols, the thread's role says more than nothing. */
        if (sample->has_role && place->is_leaf && count == 0 && is_unnamed_in_jvm(batch, place))
            place = place_of(batch, sample, sample->depth - 1);
        frames[count++] = frame_in(batch, place, into);
        /* Its callers were found by the rules of a file that may not have been there. */
        if (place->state == PLACE_REFUTED && sample->has_callers) {
            cut_off = CUT_OFF_UNKNOWN_CODE;
            break;
        }
    }
    if (cut_off)
        frames[count++] = profile_frame(into, (struct frame){cut_off, BINARY_CUT_OFF}, true);
    if (sample->has_label)
        frames[count++] = frame_in(batch, place_of(batch, sample, sample->depth), into);
    return stack_find(batch, frames, count, into);
}

/* Samples in a row of one program and run, which saves looking up their build for each. */
struct streak {
    const struct place *program;
    uint64_t run;
    uint64_t samples;
};

static void streak_end(const struct streak *streak, struct profile *into)
{
    if (streak->program && streak->program->state != PLACE_REFUTED)
        build_add_samples(&streak->program->location, streak->run, streak->samples, into);
}

static void sample_add(struct batch *batch, const struct waiting_sample *sample,
                       struct streak *streak, struct profile *into)
{
    profile_add_portion(
        into, (struct portion){sample->run, stack_in(batch, sample, into), {1, sample->weight}});
    if (!sample->has_program)
        return;
    const struct place *program = place_of(batch, sample, sample->depth + sample->has_label);
    if (program != streak->program || sample->run != streak->run) {
        streak_end(streak, into);
        *streak = (struct streak){program, sample->run, 0};
    }
    streak->samples++;
}

void batch_count(struct batch *batch, int64_t until_ns)
{
    struct streak streak = {0};
    size_t kept = 0;
    batch->number_count = 0;
    for (size_t i = 0; i < batch->count; i++) {
        struct waiting_sample sample = batch->samples[i];
        if (sample.origin.time_ns <= until_ns && !is_waiting(batch, &sample, NULL)) {
            sample_add(batch, &sample, &streak, batch->profile);
            continue;
        }
        size_t length = (size_t)sample.depth + sample.has_label + sample.has_program;
        memmove(&batch->numbers[batch->number_count], &batch->numbers[sample.first],
                length * sizeof *batch->numbers);
        sample.first = (uint32_t)batch->number_count;
        batch->number_count += length;
        batch->samples[kept++] = sample;
    }
    streak_end(&streak, batch->profile);
    batch->count = kept;
}

void batch_tidy(struct batch *batch)
{
    places_keep(&batch->places, batch->numbers, batch->number_count);
}

void batch_copy(struct batch *batch, int64_t until_ns, struct profile *into)
{
    struct streak streak = {0};
    for (size_t i = 0; i < batch->count; i++)
        if (batch->samples[i].origin.time_ns <= until_ns)
            sample_add(batch, &batch->samples[i], &streak, into);
    streak_end(&streak, into);
}

struct profile *batch_swap_profile(struct batch *batch, struct profile *next)
{
    batch_tidy(batch);
    places_for_each(place, &batch->places) {
        if (place->state == PLACE_NAMED)
            place->frame = frame_in(batch, place, next);
    }
    map_deinit(&batch->stacks);
    struct profile *last = batch->profile;
    profile_set_event(next, profile_event(last));
    batch->profile = next;
    return last;
}
